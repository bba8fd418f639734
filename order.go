package doorbell

// A device that looks for races must know what order its user has asked for. That is less than the order that work
// happens to get: this package follows queues for its own reasons, skips waits that are over, and copies on the host
// where a queue is idle. With such a device it says what the user has seen, and takes neither short cut.

// saw notes that the user has been told that the queue has reached a position.
func (q *Queue) saw(at position) {
	if q.dev.watched != nil {
		q.dev.watched.Saw(q.untraced(at))
	}
	q.dev.trace.Flush()
}

// mustPassOn reports whether the back end has to be given a wait for an event that is complete. If the event ended on
// the host, the back end would wait for a later mark, which may never be reached. Then the host has seen it. It
// has also seen an event that another device waits for, since that device may pass the news back.
func (q *Queue) mustPassOn(e *Event) bool {
	if e.queue.dev.watched == nil {
		return false
	}
	if e.queue.dev == q.dev && position(e.queue.passed.Load()) >= e.at {
		return true
	}
	e.queue.saw(e.at)
	return false
}

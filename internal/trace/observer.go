package trace

import (
	"context"
	"errors"
	"fmt"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// maxThreads is how many threads keep their tracks. Nothing says when one has ended.
const maxThreads = 4096

// Observer traces what a ROCm program does on the software runtime. Such a program may exit at any moment, before a
// timer could flush, so each event is written to the file before the work goes on.
type Observer struct {
	soft.NopObserver

	file *file

	// These are under the file's lock.
	copies   *track
	handlers *track
	handler  *slice // the one that is running
	gpus     map[*soft.Agent]int
	queues   map[*soft.Queue]*queueTrack
	threads  map[uint64]*track
	signals  map[*soft.Signal]*completion
	running  map[*soft.Work]*slice
	waits    map[*soft.HostWait]*slice
}

type queueTrack struct {
	*track
	frontier
}

// completion is the work that a signal stands for: all that has completed it since it was last set or waited for.
type completion struct {
	sources []*slice
	awaited bool
}

// Observe returns an observer that adds to the timeline at a path.
func Observe(path string) (*Observer, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	return &Observer{
		file:    f,
		gpus:    map[*soft.Agent]int{},
		queues:  map[*soft.Queue]*queueTrack{},
		threads: map[uint64]*track{},
		signals: map[*soft.Signal]*completion{},
		running: map[*soft.Work]*slice{},
		waits:   map[*soft.HostWait]*slice{},
	}, nil
}

func (o *Observer) trackOf(q *soft.Queue) *queueTrack {
	r := o.queues[q]
	if r == nil {
		agent := q.Agent()
		if o.gpus[agent] == 0 {
			info := agent.Info()
			o.gpus[agent] = o.file.newProcess(fmt.Sprintf("GPU %d: %s", info.Node-1, info.Target))
		}
		r = &queueTrack{track: o.file.newTrack(o.gpus[agent], fmt.Sprintf("queue %d", q.ID()))}
		o.queues[q] = r
	}
	return r
}

func labelOf(w *soft.Work) Label {
	switch d := w.Dispatch; {
	case w.Kind == soft.CopyWork:
		return Transfer(Copy, "copy", w.Copy.Bytes())
	case w.Kind == soft.FillWork:
		return Transfer(Fill, "fill", w.Copy.Bytes())
	case d != nil:
		var groups, size [3]uint32
		for axis, items := range d.GridSize {
			if size[axis] = uint32(d.GroupSize[axis]); size[axis] > 0 {
				groups[axis] = uint32((uint64(items) + uint64(size[axis]) - 1) / uint64(size[axis]))
			}
		}
		l := Launch(d.Kernel, groups, size, uint64(d.GroupSegmentSize))
		return l.withDim("items", d.GridSize).with("packet", w.Index)
	case len(w.After) > 0:
		return Named(Wait, "barrier").with("packet", w.Index)
	}
	return Named(Wait, "packet").with("packet", w.Index) // drawn only if it fails
}

// Started implements soft.Observer. Barriers that wait for no signal are left out: HIP sends many, as markers.
func (o *Observer) Started(w *soft.Work) {
	if w.Kind == soft.BarrierWork && len(w.After) == 0 {
		return
	}
	o.file.mu.Lock()
	defer o.file.flushAndUnlock()
	o.running[w] = o.begin(w)
}

func (o *Observer) begin(w *soft.Work) *slice {
	f, s := o.file, &slice{Label: labelOf(w)}
	if w.Queue == nil {
		if o.copies == nil {
			o.copies = f.newTrack(f.newProcess("copy engines"), "copies")
		}
		s.after = o.sources(w.After)
		f.begin(s, o.copies, f.now())
		return s
	}
	r := o.trackOf(w.Queue)
	if w.Kind == soft.DispatchWork {
		r.admit(s)
	}
	f.begin(s, r.track, f.now())
	return s
}

// Finished implements soft.Observer.
func (o *Observer) Finished(w *soft.Work, err error) {
	f := o.file
	now := f.now()
	f.mu.Lock()
	defer f.mu.Unlock()
	s := o.running[w]
	delete(o.running, w)
	if s == nil && err != nil && !errors.Is(err, context.Canceled) {
		s = o.begin(w)
	}
	if s != nil {
		f.end(s, now, err)
		f.flush()
	}
	if err != nil {
		return
	}

	switch w.Kind {
	case soft.BarrierWork:
		r := o.trackOf(w.Queue)
		if r.waitFor(o.sources(w.After)); w.Packet.Header&hsa.Barrier != 0 {
			o.complete(w.Completion, r.all()...)
		} else {
			o.complete(w.Completion, r.pending...)
		}
	case soft.DispatchWork:
		o.trackOf(w.Queue).last = s
		fallthrough
	default:
		o.complete(w.Completion, s)
	}
}

func (o *Observer) complete(s *soft.Signal, sources ...*slice) {
	if s == nil || s.Destroyed() {
		return
	}
	c := o.signals[s]
	if c == nil || c.awaited {
		c = &completion{}
		o.signals[s] = c
	}
	c.sources = union(c.sources, sources...)
}

func (o *Observer) sources(met []soft.WaitCondition) (all []*slice) {
	for _, w := range met {
		if c := o.signals[w.Signal]; c != nil {
			c.awaited, all = true, union(all, c.sources...)
		}
	}
	return all
}

// HostWaits implements soft.Observer.
func (o *Observer) HostWaits(w *soft.HostWait) {
	f, s := o.file, &slice{Label: Named(hostWait, "signal wait")}
	f.mu.Lock()
	defer f.flushAndUnlock()
	if o.threads[w.Thread] == nil {
		if len(o.threads) == maxThreads {
			clear(o.threads)
		}
		o.threads[w.Thread] = f.newTrack(f.host, fmt.Sprintf("thread %d", w.Thread))
	}
	o.waits[w] = s
	f.begin(s, o.threads[w.Thread], f.now())
}

// HostWoke implements soft.Observer.
func (o *Observer) HostWoke(w *soft.HostWait) {
	f := o.file
	f.mu.Lock()
	defer f.flushAndUnlock()
	var causes []*slice
	if w.Met >= 0 {
		causes = o.sources(w.Conditions[w.Met:][:1])
	}
	f.end(o.waits[w], f.now(), nil, causes...)
	delete(o.waits, w)
}

// Handling implements soft.Observer.
func (o *Observer) Handling(s *soft.Signal) {
	f := o.file
	f.mu.Lock()
	defer f.flushAndUnlock()
	if o.handlers == nil {
		o.handlers = f.newTrack(f.host, "signal handlers")
	}
	o.handler = &slice{Label: Named(Call, "signal handler"), after: o.sources([]soft.WaitCondition{{Signal: s}})}
	f.begin(o.handler, o.handlers, f.now())
}

// Handled implements soft.Observer.
func (o *Observer) Handled(*soft.Signal) {
	f := o.file
	f.mu.Lock()
	defer f.flushAndUnlock()
	f.end(o.handler, f.now(), nil)
}

// HostChanges implements soft.Observer.
func (o *Observer) HostChanges(s *soft.Signal) { o.SignalDestroyed(s) }

// SignalDestroyed implements soft.Observer.
func (o *Observer) SignalDestroyed(s *soft.Signal) {
	o.file.mu.Lock()
	defer o.file.mu.Unlock()
	delete(o.signals, s)
}

// QueueDestroyed implements soft.Observer.
func (o *Observer) QueueDestroyed(q *soft.Queue) {
	o.file.mu.Lock()
	defer o.file.mu.Unlock()
	delete(o.queues, q)
}

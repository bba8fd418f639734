package trace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorbell/doorbell/internal/image/symbol"
)

// This file is the format: tracks, the slices on them, and arrows. Methods of file need its lock.

const (
	// A slice is written when it begins, so that it shows if it never ends. Its end overwrites the phase and the blanks.
	begunPhase = `"B"                       `
	endedPhase = `"X","dur":`

	// pageSize divides that of any system. A kill may stop a write between two pages, but not within one.
	pageSize = 4096

	// minDuration leaves room for a mark inside each slice, a nanosecond before its end.
	minDuration = 2

	maxNames = 4096
)

// track is a row of slices. Those that overlap go to further lanes, since Perfetto takes a thread's slices to nest.
type track struct {
	name    string
	process int
	order   int
	lanes   []*lane
}

// lane is what the format calls a thread.
type lane struct {
	ids  string // as they stand in an event
	busy bool
	free time.Duration // when its last slice ended
}

// place is where a slice or a mark begins, which is how the format finds the ends of an arrow.
type place struct {
	lane *lane
	time time.Duration
}

// slice is something that takes time.
type slice struct {
	Label
	after []*slice // where its arrows come from

	place           // zero until it has begun
	void    bool    // it never will
	phaseAt int64   // in the file
	awaited []place // the ends of arrows that were due before it began
}

func (s *slice) begun() bool { return s.lane != nil }

func (f *file) newProcess(name string) int {
	f.lastID++
	f.describe(fmt.Sprintf(`"pid":%d`, f.lastID), "process", name, f.lastID)
	return f.lastID
}

// newTrack makes one that shows once it has something on it.
func (f *file) newTrack(process int, name string) *track {
	f.lastID++
	return &track{name: name, process: process, order: f.lastID}
}

func (f *file) describe(ids, kind, name string, order int) {
	f.buffer = fmt.Appendf(f.newLine(), `{"ph":"M",%s,"name":"%s_name","args":{"name":%s}}`, ids, kind, quote(name))
	f.buffer = fmt.Appendf(f.newLine(), `{"ph":"M",%s,"name":"%s_sort_index","args":{"sort_index":%d}}`, ids, kind, order)
}

func (f *file) freeLane(t *track) *lane {
	if i := slices.IndexFunc(t.lanes, func(l *lane) bool { return !l.busy }); i >= 0 {
		return t.lanes[i]
	}
	f.lastID++
	l, name := &lane{ids: fmt.Sprintf(`"pid":%d,"tid":%d`, t.process, f.lastID)}, t.name
	if t.lanes = append(t.lanes, l); len(t.lanes) > 1 {
		name = fmt.Sprintf("%s, lane %d", name, len(t.lanes))
	}
	f.describe(l.ids, "thread", name, t.order)
	return l
}

// begin draws a slice that has no end yet, and the arrows that waited for it.
func (f *file) begin(s *slice, t *track, at time.Duration) {
	l := f.freeLane(t)
	l.busy, s.place = true, place{l, max(at, l.free)}

	b := append(f.newLine(), `{"ph":`...)
	if left := pageSize - (f.written+int64(len(b)))%pageSize; left < int64(len(begunPhase)) {
		b = append(b, strings.Repeat(" ", int(left))...)
	}
	s.phaseAt = f.written + int64(len(b))
	b = s.appendTo(append(b, begunPhase...))
	b = append(append(b, `,"cat":"`...), s.category...)
	b = append(append(b, `","name":`...), f.quotedName(s.name)...)
	f.buffer = append(append(append(b, `,"args":{`...), s.args...), "}}"...)

	f.arrowsTo(s.place, s.after)
	f.resolve(s)
	s.after = nil
}

// resolve draws the arrows from a slice that waited for it to have a place.
func (f *file) resolve(s *slice) {
	for _, to := range s.awaited {
		f.arrow(s.place, to)
	}
	s.awaited = nil
}

// end completes a slice. An error is marked at its end, and so are arrows from what ended it: Perfetto would turn
// around an arrow to a slice that began before the one that it comes from.
func (f *file) end(s *slice, at time.Duration, err error, causes ...*slice) {
	at = max(at, s.time+minDuration)
	var text [len(begunPhase)]byte
	f.patch(s.phaseAt, appendTime(append(text[:0], endedPhase...), at-s.time))
	s.lane.busy, s.lane.free = false, at

	switch last := (place{s.lane, at - 1}); {
	case err != nil:
		f.markError(last, err)
	case len(causes) > 0:
		f.buffer = append(last.appendTo(append(f.newLine(), `{"ph":"i"`...)), `,"cat":"mark","name":"woke"}`...)
		f.arrowsTo(last, causes)
	}
}

func (f *file) markError(p place, err error) {
	b := p.appendTo(append(f.newLine(), `{"ph":"i"`...))
	f.buffer = fmt.Appendf(b, `,"cat":"mark","name":"error","args":{"message":%s}}`, quote(err.Error()))
}

func (f *file) arrowsTo(to place, from []*slice) {
	for _, s := range from {
		if s.begun() {
			f.arrow(s.place, to)
		} else if !s.void {
			s.awaited = append(s.awaited, to) // its queue has not been looked at yet
		}
	}
}

func (f *file) arrow(from, to place) {
	f.lastArrow++
	f.arrowEnd(`{"ph":"s"`, from)
	f.arrowEnd(`{"ph":"f","bp":"e"`, to)
}

func (f *file) arrowEnd(opening string, p place) {
	b := append(p.appendTo(append(f.newLine(), opening...)), `,"cat":"dependency","name":"after","id":`...)
	f.buffer = append(strconv.AppendUint(b, f.lastArrow, 10), '}')
}

func (p place) appendTo(b []byte) []byte {
	b = append(append(b, ','), p.lane.ids...)
	return appendTime(append(b, `,"ts":`...), p.time)
}

// appendTime writes microseconds, to the nanosecond. The time is not negative.
func appendTime(b []byte, t time.Duration) []byte {
	b = strconv.AppendInt(b, t.Microseconds(), 10)
	return append(b, '.', '0'+byte(t/100%10), '0'+byte(t/10%10), '0'+byte(t%10))
}

// quotedName demangles and quotes, which takes longer than a small kernel, and so remembers.
func (f *file) quotedName(name string) string {
	quoted, ok := f.names[name]
	if !ok {
		if len(f.names) == maxNames {
			clear(f.names)
		}
		quoted = quote(symbol.Readable(name))
		f.names[name] = quoted
	}
	return quoted
}

func quote(s string) string {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false) // templates stay legible
	_ = e.Encode(s)        // any string can be encoded
	return strings.TrimSuffix(b.String(), "\n")
}

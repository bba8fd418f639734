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

	// minDuration leaves space for an instant event inside each slice, a nanosecond before its end.
	minDuration = 2

	maxNames = 4096
)

// track is a named series of slices, such as a queue's. Slices that overlap go to further rows, since Perfetto expects
// those of one thread to nest.
type track struct {
	name    string
	process int
	order   int
	rows    []*row
}

// row is one line of a track. The format calls it a thread, and its title calls it a lane.
type row struct {
	ids  string // as they stand in an event
	busy bool
	free time.Duration // when its last slice ended
}

// anchor is where a slice or an instant event begins. The format finds the ends of an arrow by row and time.
type anchor struct {
	row  *row
	time time.Duration
}

// slice is something that takes time.
type slice struct {
	Label
	after []*slice // where its arrows come from

	anchor                 // zero until it has begun
	skipped       bool     // it will never begin
	phaseAt       int64    // the offset of its phase in the file, which its end overwrites
	pendingArrows []anchor // the ends of arrows that were due before it began
}

func (s *slice) begun() bool { return s.row != nil }

func (f *file) newProcess(name string) int {
	f.lastID++
	f.writeMetadata(fmt.Sprintf(`"pid":%d`, f.lastID), "process", name, f.lastID)
	return f.lastID
}

// newTrack returns a track. It appears in the file with its first slice.
func (f *file) newTrack(process int, name string) *track {
	f.lastID++
	return &track{name: name, process: process, order: f.lastID}
}

func (f *file) writeMetadata(ids, kind, name string, order int) {
	f.buffer = fmt.Appendf(f.newLine(), `{"ph":"M",%s,"name":"%s_name","args":{"name":%s}}`, ids, kind, quote(name))
	f.buffer = fmt.Appendf(f.newLine(), `{"ph":"M",%s,"name":"%s_sort_index","args":{"sort_index":%d}}`, ids, kind, order)
}

func (f *file) freeRow(t *track) *row {
	if i := slices.IndexFunc(t.rows, func(r *row) bool { return !r.busy }); i >= 0 {
		return t.rows[i]
	}
	f.lastID++
	r, name := &row{ids: fmt.Sprintf(`"pid":%d,"tid":%d`, t.process, f.lastID)}, t.name
	if t.rows = append(t.rows, r); len(t.rows) > 1 {
		name = fmt.Sprintf("%s, lane %d", name, len(t.rows))
	}
	f.writeMetadata(r.ids, "thread", name, t.order)
	return r
}

// begin draws a slice that has no end yet, and the arrows that waited for it.
func (f *file) begin(s *slice, t *track, at time.Duration) {
	r := f.freeRow(t)
	r.busy, s.anchor = true, anchor{r, max(at, r.free)}

	b := append(f.newLine(), `{"ph":`...)
	if left := pageSize - (f.written+int64(len(b)))%pageSize; left < int64(len(begunPhase)) {
		b = append(b, strings.Repeat(" ", int(left))...)
	}
	s.phaseAt = f.written + int64(len(b))
	b = s.appendTo(append(b, begunPhase...))
	b = append(append(b, `,"cat":"`...), s.category...)
	b = append(append(b, `","name":`...), f.quotedName(s.name)...)
	f.buffer = append(append(append(b, `,"args":{`...), s.args...), "}}"...)

	f.arrowsTo(s.anchor, s.after)
	f.drawPendingArrows(s)
	s.after = nil
}

// drawPendingArrows draws the arrows from a slice that were due before it had an anchor.
func (f *file) drawPendingArrows(s *slice) {
	for _, to := range s.pendingArrows {
		f.arrow(s.anchor, to)
	}
	s.pendingArrows = nil
}

// end completes a slice. An error becomes an instant event at its end, and so does the target of the arrows from what
// ended it: Perfetto would reverse an arrow to a slice that began before its source.
func (f *file) end(s *slice, at time.Duration, err error, causes ...*slice) {
	at = max(at, s.time+minDuration)
	var text [len(begunPhase)]byte
	f.patch(s.phaseAt, appendTime(append(text[:0], endedPhase...), at-s.time))
	s.row.busy, s.row.free = false, at

	switch last := (anchor{s.row, at - 1}); {
	case err != nil:
		f.drawError(last, err)
	case len(causes) > 0:
		f.buffer = append(last.appendTo(append(f.newLine(), `{"ph":"i"`...)), `,"cat":"mark","name":"woke"}`...)
		f.arrowsTo(last, causes)
	}
}

func (f *file) drawError(p anchor, err error) {
	b := p.appendTo(append(f.newLine(), `{"ph":"i"`...))
	f.buffer = fmt.Appendf(b, `,"cat":"mark","name":"error","args":{"message":%s}}`, quote(err.Error()))
}

func (f *file) arrowsTo(to anchor, from []*slice) {
	for _, s := range from {
		if s.begun() {
			f.arrow(s.anchor, to)
		} else if !s.skipped {
			s.pendingArrows = append(s.pendingArrows, to) // its queue has not been polled yet
		}
	}
}

func (f *file) arrow(from, to anchor) {
	f.lastArrow++
	f.arrowEnd(`{"ph":"s"`, from)
	f.arrowEnd(`{"ph":"f","bp":"e"`, to)
}

func (f *file) arrowEnd(opening string, p anchor) {
	b := append(p.appendTo(append(f.newLine(), opening...)), `,"cat":"dependency","name":"after","id":`...)
	f.buffer = append(strconv.AppendUint(b, f.lastArrow, 10), '}')
}

func (p anchor) appendTo(b []byte) []byte {
	b = append(append(b, ','), p.row.ids...)
	return appendTime(append(b, `,"ts":`...), p.time)
}

// appendTime writes microseconds, to the nanosecond. The time is not negative.
func appendTime(b []byte, t time.Duration) []byte {
	b = strconv.AppendInt(b, t.Microseconds(), 10)
	return append(b, '.', '0'+byte(t/100%10), '0'+byte(t/10%10), '0'+byte(t%10))
}

// quotedName demangles and quotes a name. It caches, since that takes longer than a small kernel.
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

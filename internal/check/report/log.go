package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
)

const (
	maxPerKind = 200 // findings that are shown and kept; more are only counted
	maxSummary = 20  // lines
)

// Log is a Sink that prints each distinct report once, and counts its repeats. Its fields must not change once it is in
// use.
type Log struct {
	Kinds    Kinds
	Suppress Suppressions
	Out      io.Writer
	JSON     string // a file to append to, or ""
	Tally    string // a file that the first report makes non-empty, for doorbell exec's exit status; or ""

	// Held keeps findings from Out and Tally, for doorbelltest to fail a test with.
	Held bool

	mu       sync.Mutex
	byKey    map[string]*finding
	findings []*finding
	perKind  map[Kind]int
	dropped  int
	summed   bool // the summary is up to date
}

type finding struct {
	Report
	count int
}

// Wants reports whether r is of a kind that is looked for, and not suppressed.
func (l *Log) Wants(r Report) bool { return l.Kinds.Has(r.Kind) && !l.Suppress.match(&r) }

// Report implements Sink.
func (l *Log) Report(r Report) {
	if !l.Wants(r) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.keep(r) {
		l.emit(r, r.String())
	}
}

// Fault prints a fault that stops work, whatever is checked or suppressed. With no checks on, it takes one line.
func (l *Log) Fault(r Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case len(l.Kinds) == 0:
		l.emit(r, Report{Kind: r.Kind, Message: cmp.Or(r.Brief, r.Message)}.String())
	case l.keep(r) || l.perKind[r.Kind] == maxPerKind:
		l.emit(r, r.String())
	}
}

// Note prints something that need not be wrong, such as a long wait or why a call failed. It is no finding.
func (l *Log) Note(r Report) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fmt.Fprintln(l.Out, r)
	l.record(r, true)
}

// keep counts a finding, and reports whether it is new.
func (l *Log) keep(r Report) bool {
	key := string(r.Kind) + " " + r.key()
	l.summed = false
	if f := l.byKey[key]; f != nil {
		f.count++
		return false
	}
	if l.byKey == nil {
		l.byKey, l.perKind = map[string]*finding{}, map[Kind]int{}
	}
	if l.perKind[r.Kind] == maxPerKind {
		l.dropped++
		return false
	}
	f := &finding{r, 1}
	l.perKind[r.Kind]++
	l.byKey[key], l.findings = f, append(l.findings, f)
	return true
}

// emit prints a report in one write to each destination, so that it stays whole among those of other processes. The
// tally file comes first: the program may end at any moment.
func (l *Log) emit(r Report, text string) {
	if !l.Held {
		AddToTally(l.Tally)
		fmt.Fprintln(l.Out, text)
	}
	l.record(r, false)
}

func (l *Log) record(r Report, note bool) {
	if l.JSON == "" {
		return
	}
	file, err := OpenJSON(l.JSON)
	if err == nil {
		encoder := json.NewEncoder(file)
		encoder.SetEscapeHTML(false)
		err = errors.Join(encoder.Encode(struct {
			Report
			Process int  `json:"process"`
			Note    bool `json:"note,omitempty"`
		}{r, os.Getpid(), note}), file.Close())
	}
	if err != nil {
		fmt.Fprintln(l.Out, "doorbell: a report was not recorded:", err)
	}
}

// OpenJSON opens a file that any number of processes can add lines to.
func OpenJSON(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
}

// AddToTally makes a tally file non-empty. It does not create the file: if that is gone, so is its reader.
func AddToTally(tally string) {
	if file, err := os.OpenFile(tally, os.O_WRONLY|os.O_APPEND, 0); err == nil {
		_, _ = file.WriteString("\n")
		_ = file.Close()
	}
}

// Findings returns the first report of each distinct finding.
func (l *Log) Findings() []Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	var reports []Report
	for _, f := range l.findings {
		reports = append(reports, f.Report)
	}
	return reports
}

// Summarize prints how often each finding came, if any has come since the last summary.
func (l *Log) Summarize() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.findings) == 0 || l.summed || l.Held {
		return
	}
	l.summed = true
	var lines []string
	repeats, counts := 0, map[string]int{}
	for _, f := range l.findings {
		line := string(f.Kind) + f.where()
		if counts[line] == 0 {
			lines = append(lines, line)
		}
		counts[line] += f.count
		repeats += f.count - 1
	}
	var out strings.Builder
	out.WriteString("doorbell: " + Count(len(l.findings), "report"))
	if repeats > 0 {
		out.WriteString(", and " + Count(repeats, "repeat") + " not shown")
	}
	if l.dropped > 0 {
		fmt.Fprintf(&out, ", and %d more past the limit of %d of a kind", l.dropped, maxPerKind)
	}
	slices.SortStableFunc(lines, func(a, b string) int { return counts[b] - counts[a] })
	for _, line := range lines[:min(len(lines), maxSummary)] {
		fmt.Fprintf(&out, "\n    %d x %s", counts[line], line)
	}
	if rest := len(lines) - maxSummary; rest > 0 {
		fmt.Fprintf(&out, "\n    and %d more", rest)
	}
	fmt.Fprintln(l.Out, out.String())
}

// Count returns "1 queue" or "2 queues".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (r *Report) where() string {
	var places []string
	for _, s := range r.Sides {
		if place := strings.TrimSpace(s.Kernel + " " + s.Place); place != "" && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if places == nil {
		return ""
	}
	return " in " + strings.Join(places, " and ")
}

func (r *Report) key() string {
	places := make([]string, len(r.Sides))
	for i, s := range r.Sides {
		places[i] = cmp.Or(strings.TrimSpace(s.Kernel+" "+s.Place), s.Action)
	}
	slices.Sort(places)
	return cmp.Or(r.Key, strings.Join(places, "\n"), r.Message)
}

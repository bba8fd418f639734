package kernelc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Clang parses host code even when it compiles only for the device, and must: a launch is what instantiates a kernel
// template. But host code uses libraries that are not here. So if a source does not compile, the statements and
// declarations of host code that clang objects to are cut out of its preprocessed text, until it objects to none.

// maxRounds bounds the cutting. One cut leads to another only through a name that the first declared.
const maxRounds = 40

// cutStatement stands in for a statement. It is a host function, so no mistake in telling host code from device code
// can change what a kernel does: the source would not compile.
const cutStatement = "__doorbell_host_code();"

var (
	diagnostic = regexp.MustCompile(`(?m)^(.*?):(\d+):(\d+): (error|fatal error|warning|note): `)

	// checkFlags make clang list all errors, at their places in the preprocessed text.
	checkFlags = []string{
		"-fsyntax-only", "-w", "-ferror-limit=0", "-fno-caret-diagnostics",
		"-Xclang", "-fno-diagnostics-use-presumed-location",
	}
)

// retryWithoutHostCode is for a source that has failed to compile.
func (j *job) retryWithoutHostCode(ctx context.Context, failure error) (code []byte, log string, err error) {
	source, original := j.preprocessed, j.input
	// What follows a stray brace in a kernel looks like host code, and so does a kernel whose __global__ is misspelt.
	whole := tokenize(source)
	if whole.count("{") != whole.count("}") || !whole.hasKernel() {
		return nil, "", failure
	}
	path := filepath.Join(j.work, "source"+j.id)
	j.input = []string{"-x", "hip", path}
	for range maxRounds {
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			return nil, "", err
		}
		_, log, _ := j.invoke(ctx, checkFlags...)
		errs := locateErrors(source, log)
		shorter := cutHostCode(source, errs, cutBlock)
		if shorter == source {
			shorter = cutHostCode(source, errs, cutWholeBlock)
		}
		if shorter == source {
			break
		}
		source = shorter
	}
	if source == j.preprocessed {
		return nil, "", failure
	}
	j.cutLaunches = cutLaunches(whole, tokenize(source))
	if code, log, err = j.invoke(ctx); err == nil || !diagnostic.MatchString(log) {
		return code, log, err
	}

	// The messages for the source as it was written show the user's own columns and text.
	j.input = original
	_, all, _ := j.invoke(ctx, "-fsyntax-only", "-ferror-limit=0")
	return nil, "", errors.New("the device code has errors\n" + strings.TrimSpace(sameErrors(all, log)))
}

// A report is an error and its notes.
type report struct {
	text   string
	places [][]string // file, line and column of each
}

func (r report) line() string { return r.places[0][0] + ":" + r.places[0][1] }

func errorReports(log string) (reports []report) {
	matches := diagnostic.FindAllStringSubmatchIndex(log, -1)
	inError := false
	for i, m := range matches {
		if kind := log[m[8]:m[9]]; kind != "note" {
			if inError = kind != "warning"; inError {
				reports = append(reports, report{})
			}
		}
		if inError {
			end := len(log)
			if i+1 < len(matches) {
				end = matches[i+1][0]
			}
			r := &reports[len(reports)-1]
			r.text += log[m[0]:end]
			r.places = append(r.places, []string{log[m[2]:m[3]], log[m[4]:m[5]], log[m[6]:m[7]]})
		}
	}
	return reports
}

// sameErrors returns those errors of all that are on a line where left has one. If left has others too, they come of
// a cut that device code noticed, and the reason for that cut is somewhere in all.
func sameErrors(all, left string) string {
	reports := errorReports(all)
	wanted := map[string]bool{}
	for _, r := range errorReports(left) {
		if !slices.ContainsFunc(reports, func(other report) bool { return other.line() == r.line() }) {
			return all + left
		}
		wanted[r.line()] = true
	}
	var same strings.Builder
	for _, r := range reports {
		if wanted[r.line()] {
			same.WriteString(r.text)
		}
	}
	return same.String()
}

// A sourceError is an error in preprocessed text.
type sourceError struct {
	text    string
	offsets []int // where it and its notes are
}

func locateErrors(source, log string) (errs []sourceError) {
	starts := []int{0}
	for line := range strings.Lines(source) {
		starts = append(starts, starts[len(starts)-1]+len(line))
	}
	for _, r := range errorReports(log) {
		var places []int
		for _, place := range r.places {
			line, _ := strconv.Atoi(place[1])
			column, _ := strconv.Atoi(place[2])
			if line >= 1 && line <= len(starts) {
				places = append(places, starts[line-1]+column-1)
			}
		}
		errs = append(errs, sourceError{r.text, places})
	}
	return errs
}

// A cut replaces a part of the source.
type cut struct {
	what tokens
	with string
}

// A cutter says what to cut for an error in a block of a host function, if it can.
type cutter func(block tokens, offset int) (cut, bool)

// cutHostCode removes the host code around errors. Lines keep their numbers.
func cutHostCode(source string, errs []sourceError, inBody cutter) string {
	if len(errs) == 0 {
		return source
	}
	declarations := tokenize(source).pieces()
	var cuts []cut
	var mistakes []int // which no cut for another error may take along
	for _, e := range errs {
		for _, offset := range e.offsets {
			// An error in a built-in template is the fault of the code that uses it.
			if d, ok := pieceAt(declarations, offset); ok && !d.all[0].builtIn {
				if d.isDeviceMistake(e, offset, declarations) {
					mistakes = append(mistakes, offset)
				} else if c, ok := cutDeclaration(d, declarations, offset, inBody); ok {
					cuts = append(cuts, c)
				}
				break
			}
		}
	}
	cuts = slices.DeleteFunc(cuts, func(c cut) bool {
		return c.what.hasAttribute("global") || slices.ContainsFunc(mistakes, c.what.holds)
	})
	slices.SortStableFunc(cuts, func(a, b cut) int { return a.what.start() - b.what.start() })
	var out strings.Builder
	done := 0
	for _, c := range cuts {
		if c.what.start() < done {
			continue
		}
		out.WriteString(source[done:c.what.start()] + c.with)
		done = c.what.end()
		for _, line := range strings.Split(source[c.what.start():done], "\n")[1:] {
			out.WriteByte('\n')
			if strings.HasPrefix(line, "# ") {
				out.WriteString(line)
			}
		}
	}
	return out.String() + source[done:]
}

func pieceAt(pieces []piece, offset int) (piece, bool) {
	for _, p := range slices.Backward(pieces) {
		if p.all.holds(offset) {
			return p, true
		}
	}
	return piece{}, false
}

func (ts tokens) forDevice() bool { return ts.hasAttribute("global", "device", "constant", "shared") }

// hasKernel reports whether the user's own text says __global__.
func (ts tokens) hasKernel() bool {
	for i, t := range ts {
		if t.text == "global" && !t.builtIn && ts.is(i-3, "__attribute__") {
			return true
		}
	}
	return false
}

func (d piece) isFunction() bool { return !d.isClass && d.head.has("(") && d.body != nil }

// cutDeclaration says what to cut for an error in a declaration, unless that may be device code.
func cutDeclaration(d piece, scope []piece, offset int, inBody cutter) (cut, bool) {
	switch {
	case d.head.forDevice(), d.isFunction() && d.head.has("constexpr", "consteval"):
		return cut{}, false
	case d.isFunction() && d.body.holds(offset):
		return inBody(d.body, offset)
	case d.head.is(0, "catch"): // of a function's try block
		return cut{d.head, plainControls["catch"]}, true
	case d.isFunction():
		return cut{d.all, fmt.Sprintf("static void __doorbell_host_%d() { %s }", offset, launchedTemplates(d.body))}, true
	case d.isClass:
		// Cutting a variable or a virtual function would change the layout.
		m, ok := pieceAt(d.body.pieces(), offset)
		if ok && m.isFunction() && (m.body.holds(offset) || !m.head.has("virtual", "public", "private", "protected")) {
			if m.isDeviceMistake(sourceError{}, offset, nil) {
				return cut{}, false
			}
			return cutDeclaration(m, nil, offset, inBody)
		}
	}
	// Without a specialization, device code could quietly get the primary template.
	specializes := d.head.is(0, "template") && strings.Count(d.head.String(), "<") > 1
	instantiates := d.head.is(0, "template") && !d.head.is(1, "<")
	return cut{d.all, d.poison(scope)},
		!d.all.forDevice() && !specializes && !instantiates && !d.head.has("static_assert")
}

// plainControls take the place of those whose conditions have errors. A for or an else just goes.
var plainControls = map[string]string{
	"if": "if (0)", "while": "while (0)", "switch": "switch (0)", "catch": "catch (int)", "try": "try", "do": "do",
}

// cutWholeBlock is the cutter of last resort.
func cutWholeBlock(block tokens, _ int) (cut, bool) {
	return cut{block, cutStatement + launchedTemplates(block)}, !block.forDevice()
}

// cutBlock cuts as little as it can, so as to keep launches.
func cutBlock(block tokens, offset int) (cut, bool) {
	s, ok := pieceAt(block.pieces(), offset)
	if !ok {
		return cut{}, false
	}
	if control := s.all[:s.all.controlLength()]; len(control) > 0 && len(control) < len(s.all) {
		if offset < control.end() {
			return cut{control, plainControls[control[0].text]}, true
		}
		return cutBlock(s.all[len(control):], offset)
	}
	if s.body.holds(offset) && len(s.head) == 0 {
		return cutBlock(s.body, offset)
	}
	before := s.all[:max(slices.IndexFunc(s.all, func(t token) bool { return t.at >= offset }), 0)]
	if before.forDevice() {
		return cut{}, false // a lambda for the device
	}
	if open, end := s.all.find("<", "<", "<")+3, s.all.find(">", ">", ">", "("); open > 2 && open < end {
		if grid := s.all[open:end]; grid.holds(offset) && grid.String() != "1, 1" {
			return cut{grid, "1, 1"}, true
		}
	}
	// A variable whose value is unknown is still good for the type of a kernel's argument.
	if i := before.find("="); i >= 2 && !s.all.is(i+2, "}") && !before[:i].has("(", "[", "auto", "constexpr", "const") {
		return cut{s.all[i+1:], "{};"}, true
	}
	with := "{ " + cutStatement + launchedTemplates(s.all) + " }"
	if s.head.is(0, "const", "constexpr", "static", "typedef", "using", "enum", "struct") {
		with += s.poison(nil) // it may be an argument of a kernel template
	}
	return cut{s.all, with}, s.all.String() != cutStatement
}

// launchedTemplates returns statements that instantiate the kernels which are launched as name<...><<<...>>>.
func launchedTemplates(ts tokens) string {
	var statements strings.Builder
	for end := range ts {
		if !ts.is(end-1, ">") || !ts.is(end, "<") || !ts.is(end+1, "<") || !ts.is(end+2, "<") {
			continue
		}
		start := end - 1
		for depth := 1; depth > 0 && start > 0; {
			if start--; ts.is(start, ">") {
				depth++
			} else if ts.is(start, "<") {
				depth--
			}
		}
		for start--; ts.is(start-1, ":") && ts.is(start-2, ":"); {
			start -= 3
		}
		statements.WriteString("(void)&" + ts[max(start, 0):end].String() + ";")
	}
	return statements.String()
}

package kernelc

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/gen/manifest"
)

// The preprocessor does not say what it has skipped. This file finds that from the directives of the user's files,
// and the lines that are left of them.

var (
	kernelName   = regexp.MustCompile(`^[^;{}]*?\b([A-Za-z]\w*)\s*[(<]`)
	identifier   = regexp.MustCompile(`[A-Za-z_]\w*`)
	directive    = regexp.MustCompile(`^\s*#\s*(\w+)\s*(.*)`)
	includedName = regexp.MustCompile(`^["<](.+?)[">]`)

	// targetMacro matches the names by which a source asks what it is compiled for, or with.
	targetMacro = regexp.MustCompile(
		`(?i)^(__(cuda|nvcc|nvptx|ptx|amdg|gfx|hip)\w*|(cuda|cudart|hip|rocm)_version\w*|__has_builtin)$`)
)

// userText is the part of preprocessed text that comes from the user's files.
type userText struct {
	text  string
	lines map[string][]int // by absolute path, those that have anything left
}

func findUserText(preprocessed string) userText {
	var text strings.Builder
	lines, path, number, builtIn := map[string][]int{}, "", 0, true
	for line := range strings.Lines(preprocessed) {
		if marker, ok := strings.CutPrefix(line, "# "); ok {
			digits, rest, _ := strings.Cut(marker, " ")
			end := strings.LastIndexByte(rest, '"') + 1
			name, _ := strconv.Unquote(rest[:end])
			number, _ = strconv.Atoi(digits)
			if builtIn = strings.Contains(rest[end:], "3"); !builtIn {
				path = absolute(name)
			}
			continue
		}
		if !builtIn && strings.TrimSpace(line) != "" {
			text.WriteString(line)
			lines[path] = append(lines[path], number)
		}
		number++
	}
	return userText{text.String(), lines}
}

// A branch is the text that one #if, #elif or #else governs.
type branch struct {
	outer      *branch
	conditions string // its own, and those of the branches before it
	start, end int    // the lines of its directive and of the next
}

// A sourceLine is a line of a user's file, with those that continue it.
type sourceLine struct {
	path      string
	number    int
	directive string // such as "define"; empty for code
	text      string // after the directive
	in        *branch
}

// splitSource returns all lines but the conditional directives.
func splitSource(path string, text []byte) (lines []sourceLine) {
	var in *branch
	number, joined := 0, ""
	for line := range strings.Lines(withoutComments(text)) {
		number++
		line, continues := strings.CutSuffix(strings.TrimRight(line, "\r\n"), `\`)
		if joined += line; continues {
			continue
		}
		l := sourceLine{path: path, number: number, text: joined, in: in}
		if m := directive.FindStringSubmatch(joined); m != nil {
			l.directive, l.text = m[1], m[2]
		}
		switch joined = ""; {
		case strings.HasPrefix(l.directive, "if"):
			in = &branch{outer: in, conditions: l.text, start: number}
		case in != nil && strings.HasPrefix(l.directive, "el"):
			in.end = number
			in = &branch{outer: in.outer, conditions: in.conditions + " " + l.text, start: number}
		case in != nil && l.directive == "endif":
			in.end, in = number, in.outer
		default:
			lines = append(lines, l)
		}
	}
	return lines
}

// macros is a set of names.
type macros map[string]bool

func (m macros) usedIn(text string) bool {
	return slices.ContainsFunc(identifier.FindAllString(text, -1), func(word string) bool { return m[word] })
}

// classifyMacros finds the macros that depend on the target, and those that stand for a kernel.
func classifyMacros(lines []sourceLine) (ofTarget, ofKernel macros) {
	ofTarget, ofKernel = macros{}, macros{"__global__": true}
	type definition struct{ name, body, conditions string }
	var definitions []definition
	for _, l := range lines {
		d := definition{name: identifier.FindString(l.text), body: l.text}
		for b := l.in; b != nil; b = b.outer {
			d.conditions += " " + b.conditions
		}
		if l.directive != "define" {
			d.body = ""
		} else {
			definitions = append(definitions, d)
		}
		for _, word := range identifier.FindAllString(d.body+d.conditions, -1) {
			if !ofTarget[word] && strings.ContainsRune(word, '_') && targetMacro.MatchString(word) {
				ofTarget[word] = true
			}
		}
	}
	for count := 0; count != len(ofTarget)+len(ofKernel); {
		count = len(ofTarget) + len(ofKernel)
		for _, d := range definitions {
			if ofTarget.usedIn(d.body + d.conditions) {
				ofTarget[d.name] = true
			}
			if ofKernel.usedIn(d.body) {
				ofKernel[d.name] = true
			}
		}
	}
	return ofTarget, ofKernel
}

// reportSkipped finds kernels under a condition on the target that held for none of the jobs. It says nothing of those
// under "#if 0" or the user's own switches.
func (c *compilation) reportSkipped(jobs []*job, built func(name string) bool) (messages []string) {
	var lines []sourceLine
	for _, path := range slices.Sorted(maps.Keys(c.inputs.texts)) {
		lines = append(lines, splitSource(path, c.inputs.texts[path])...)
	}
	ofTarget, ofKernel := classifyMacros(lines)
	compiled := func(path string, after, before int) bool {
		return slices.ContainsFunc(jobs, func(j *job) bool {
			return slices.ContainsFunc(j.own.lines[path], func(n int) bool { return n > after && n < before })
		})
	}
	reported := map[*branch]bool{}
	for i, l := range lines {
		switch {
		case l.in == nil:
			continue
		case l.directive == "include":
			header := c.findHeader(l)
			text, _ := os.ReadFile(header)
			if compiled(header, 0, len(text)+1) || !ofKernel.usedIn(withoutComments(text)) {
				continue
			}
		case l.directive != "" || !ofKernel.usedIn(l.text) || built(declaredKernel(lines[i:])):
			continue
		}
		var skipped *branch
		for b := l.in; b != nil && !compiled(l.path, b.start, b.end); b = b.outer {
			skipped = b
		}
		if skipped != nil && !reported[skipped] && ofTarget.usedIn(skipped.conditions) {
			reported[skipped] = true
			messages = append(messages, fmt.Sprintf("%s:%d: warning: the bundle lacks this kernel: the condition on line %d "+
				"leaves it out for every target\n", c.displayName(l.path), l.number, skipped.start))
		}
	}
	return messages
}

// declaredKernel returns the name of the kernel that starts in the first line, or "" if a macro hides it.
func declaredKernel(lines []sourceLine) string {
	var text strings.Builder
	for _, l := range lines[:min(len(lines), 4)] {
		text.WriteString(l.text + " ")
	}
	_, after, _ := strings.Cut(text.String(), "__global__")
	if m := kernelName.FindStringSubmatch(after); m != nil {
		return m[1]
	}
	return ""
}

// findHeader returns the file that an #include line names, or "".
func (c *compilation) findHeader(l sourceLine) string {
	if m := includedName.FindStringSubmatch(l.text); m != nil {
		return manifest.FindInclude(append([]string{filepath.Dir(l.path)}, c.opts.IncludeDirs...), m[1])
	}
	return ""
}

// displayName names a file from where the user named the source.
func (c *compilation) displayName(path string) string {
	name, _ := filepath.Rel(filepath.Dir(absolute(c.source)), path)
	return filepath.Join(filepath.Dir(c.source), cmp.Or(name, path))
}

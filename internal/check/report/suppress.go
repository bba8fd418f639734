package report

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Suppressions are findings that the user does not want to hear of.
type Suppressions []suppression

type suppression struct {
	kind    Kind           // empty for any
	pattern *regexp.Regexp // nil for any
}

// ParseSuppressions reads a list of KIND, PATTERN, KIND:PATTERN and @FILE, as [SplitList] cuts it.
func ParseSuppressions(list string) (Suppressions, error) {
	var set Suppressions
	for _, item := range SplitList(list) {
		var err error
		if path, ok := strings.CutPrefix(item, "@"); ok {
			err = set.addFile(path)
		} else {
			err = set.add(item)
		}
		if err != nil {
			return nil, err
		}
	}
	return set, nil
}

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// addFile reads an item from each line of a file, which is UTF-8 unless a byte-order mark says UTF-16.
func (set *Suppressions) addFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, _, err := transform.String(encoding.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for i, line := range lineEnd.Split(text, -1) {
		if err := set.add(trim(line)); err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	return nil
}

// add skips an item that is empty or a comment.
func (set *Suppressions) add(item string) error {
	if item == "" || item[0] == '#' {
		return nil
	}
	if !utf8.ValidString(item) || strings.ContainsFunc(item, func(c rune) bool { return c < ' ' && c != '\t' }) {
		return fmt.Errorf("%.40q is not text in UTF-8", item)
	}
	s, err := parseSuppression(item)
	*set = append(*set, s)
	return err
}

// trim also takes off a byte-order mark, which stays in files that are joined or pasted into a variable.
func trim(item string) string {
	return strings.TrimFunc(item, func(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' })
}

// JoinLists makes one list of several. A line end parts them, so that a bracket left open in one does not take in the
// next.
func JoinLists(lists ...string) string { return strings.Join(lists, "\n") }

// SplitList returns the items of a list, which end at line ends and at commas that are not part of a path or a pattern.
func SplitList(list string) (items []string) {
	for list = trim(list); list != ""; {
		end := patternEnd(list)
		if list[0] == '@' {
			end = pathEnd(list)
		}
		if item := trim(list[:end]); item != "" {
			items = append(items, item)
		}
		list = trim(list[min(end+1, len(list)):])
	}
	return items
}

// pathEnd returns the length of the @FILE that starts a list. A path can hold any character, so it is the longest that
// names a file. If none does, it is the whole line.
func pathEnd(list string) int {
	for end := len(list); end > 0; end = strings.LastIndexAny(list[:end], ",\n") {
		if info, err := os.Stat(trim(list[:end])[1:]); err == nil && !info.IsDir() {
			return end
		}
	}
	line, _, _ := strings.Cut(list, "\n")
	return len(line)
}

// patternEnd returns the length of the item that starts a list. The commas of a C++ name are inside brackets. A pattern
// may leave out the opening one, as "scan*int, 3>" does; then it has the space that names have after each comma.
func patternEnd(list string) int {
	line, _, _ := strings.Cut(list, "\n")
	depth, end := 0, len(line)
	for i, c := range line {
		switch {
		case c == '<' || c == '(':
			depth++
		case (c == '>' || c == ')') && depth > 0:
			depth--
		case c == '>' || c == ')':
			end = len(line)
		case c == ',' && depth == 0:
			if end = min(end, i); !strings.HasPrefix(line[i:], ", ") || all.Has(Kind(line[:i])) {
				return end
			}
		}
	}
	return end
}

// likeKind matches what can only be meant as a kind: no kernel has a hyphen in its name, and a file has a dot.
var likeKind = regexp.MustCompile(`^[a-z]+(-[a-z]+)+$`)

func parseSuppression(item string) (s suppression, err error) {
	name, pattern, _ := strings.Cut(item, ":")
	switch {
	case all.Has(Kind(name)) && !strings.HasPrefix(pattern, ":"):
		s.kind, item = Kind(name), strings.TrimSpace(pattern)
	case likeKind.MatchString(name):
		return s, Kind(name).Check()
	}
	if item == "" {
		return s, nil
	}
	// A pattern matches whole words, so that "scan.cu:1" leaves line 12 alone, and "scan" the kernel "scan2".
	expression := strings.ReplaceAll(regexp.QuoteMeta(item), `\*`, ".*")
	if isWord(item[0]) {
		expression = `\b` + expression
	}
	if isWord(item[len(item)-1]) {
		expression += `\b`
	}
	s.pattern, err = regexp.Compile(expression)
	return s, err
}

func isWord(c byte) bool { return c == '_' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }

func (set Suppressions) match(r *Report) bool {
	return slices.ContainsFunc(set, func(s suppression) bool {
		if s.kind != "" && s.kind != r.Kind {
			return false
		}
		return s.pattern == nil || slices.ContainsFunc(r.Sides, func(side Side) bool {
			return s.pattern.MatchString(side.Kernel) || s.pattern.MatchString(side.Place)
		})
	})
}

package kernelc

import (
	"regexp"
	"slices"
	"strings"
)

// This file finds the bounds of declarations and statements in preprocessed C++, from its brackets alone.

type token struct {
	text    string
	at      int  // offset in the source
	builtIn bool // from a system header
}

// tokens is a run of source. Only words and literals are longer than one byte.
type tokens []token

var lexeme = regexp.MustCompile(`^(?:#.*|(?:u8|[uUL])?R"[^(]*\(|\d[\w.']*|[\w$\x{80}-\x{10ffff}]+|` +
	`"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|.)`)

func tokenize(source string) (ts tokens) {
	builtIn := false
	for at, lineEnd := 0, 0; at < len(source); {
		if source[at] <= ' ' {
			at++
			continue
		}
		if at >= lineEnd { // once for each line, which may hold a whole table
			line, _, _ := strings.Cut(source[at:], "\n")
			lineEnd = at + len(line)
		}
		text := lexeme.FindString(source[at:lineEnd])
		switch {
		case strings.HasPrefix(text, "# "): // a line marker, whose flags follow the file's name
			builtIn = strings.Contains(text[strings.LastIndexByte(text, '"')+1:], "3")
		case text[0] == '#':
		case len(text) > 1 && strings.HasSuffix(text, "("): // a raw string
			_, delimiter, _ := strings.Cut(text[:len(text)-1], `"`)
			body, _, _ := strings.Cut(source[at:], ")"+delimiter+`"`)
			text = source[at:min(at+len(body)+len(delimiter)+2, len(source))]
			fallthrough
		default:
			ts = append(ts, token{text, at, builtIn})
		}
		at += len(text)
	}
	return ts
}

// is reports whether there is a token at i with one of some texts.
func (ts tokens) is(i int, texts ...string) bool {
	return i >= 0 && i < len(ts) && slices.Contains(texts, ts[i].text)
}

func (ts tokens) has(texts ...string) bool {
	return slices.ContainsFunc(ts, func(t token) bool { return slices.Contains(texts, t.text) })
}

// find returns where a sequence of tokens first occurs, or -1.
func (ts tokens) find(texts ...string) int {
	for i := 0; i+len(texts) <= len(ts); i++ {
		if slices.EqualFunc(ts[i:i+len(texts)], texts, func(t token, text string) bool { return t.text == text }) {
			return i
		}
	}
	return -1
}

// controlLength returns how many tokens at the start of a statement govern another, as "if (x)" and "else" do.
func (ts tokens) controlLength() int {
	switch {
	case ts.is(0, "else", "do", "try"):
		return 1
	case ts.is(0, "if") && ts.is(1, "constexpr"):
		return ts.next(2)
	case ts.is(0, "if", "for", "while", "switch", "catch"):
		return ts.next(1)
	case ts.is(0, "case", "default"):
		for i := range ts {
			if ts.is(i, ":") && !ts.is(i-1, ":") && !ts.is(i+1, ":") {
				return i + 1
			}
		}
	}
	return 0
}

func (ts tokens) start() int { return ts[0].at }
func (ts tokens) end() int   { return ts[len(ts)-1].at + len(ts[len(ts)-1].text) }

// holds reports whether an offset lies in the run, or just after it, where clang reports a missing semicolon.
func (ts tokens) holds(offset int) bool {
	return len(ts) > 0 && offset >= ts.start() && (offset < ts.end() || offset == ts.end() && !ts.is(len(ts)-1, ";"))
}

func (ts tokens) String() string {
	var text strings.Builder
	for i, t := range ts {
		if i > 0 && t.at > ts[:i].end() {
			text.WriteByte(' ')
		}
		text.WriteString(t.text)
	}
	return text.String()
}

// next returns the index after the token at i, or after the whole group if that opens a bracket.
func (ts tokens) next(i int) int {
	for depth := 0; i < len(ts); {
		if ts.is(i, "(", "[", "{") {
			depth++
		} else if ts.is(i, ")", "]", "}") {
			depth--
		}
		if i++; depth <= 0 {
			break
		}
	}
	return i
}

// A piece is a declaration or a statement.
type piece struct {
	all     tokens
	head    tokens // all before the body
	body    tokens // inside its last braces, unless those are an initializer
	isClass bool
}

// pieces splits a scope. It looks through namespaces and linkage blocks.
func (ts tokens) pieces() (pieces []piece) {
	for len(ts) > 0 {
		p := ts.firstPiece()
		if p.head.is(0, "namespace") || p.head.is(1, "namespace") || len(p.head) == 2 && p.head.is(0, "extern") {
			pieces = append(pieces, p.body.pieces()...)
		} else {
			pieces = append(pieces, p)
		}
		ts = ts[len(p.all):]
	}
	return pieces
}

func (ts tokens) firstPiece() (p piece) {
	classKey, assigned, end := false, false, 0
	for i := 0; i < len(ts); i = end {
		end = ts.next(i)
		switch ts[i].text {
		case "struct", "class", "union", "enum":
			classKey = classKey || !ts.is(i-1, "<", ",")
		case "=":
			assigned = assigned || !ts[:i].has("template", "operator")
		case "{":
			p.isClass = p.isClass || classKey && !assigned && !ts.is(i-1, ")")
			if assigned || !p.isClass && ts.is(end, ",", "{", ")", ".", "(") && !ts.is(i-1, ")") {
				continue
			}
			p.head, p.body = ts[:i], ts[i+1:max(end-1, i+1)]
			if !p.isClass && !ts.is(end, ";") {
				p.all = ts[:end]
				return p
			}
		}
		if ts.is(i, ";") {
			break
		}
	}
	if p.all = ts[:end]; p.body == nil {
		p.head = p.all
	}
	return p
}

func isWord(text string) bool { return identifier.FindString(text) == text }

func (ts tokens) count(texts ...string) (n int) {
	for i := range ts {
		if ts.is(i, texts...) {
			n++
		}
	}
	return n
}

// hasAttribute finds what __global__ and its kin stand for.
func (ts tokens) hasAttribute(names ...string) bool {
	for i := range ts {
		if ts.is(i, names...) && ts.is(i-3, "__attribute__") {
			return true
		}
	}
	return false
}

func (ts tokens) withoutAttributes() (rest tokens) {
	for i := 0; i < len(ts); i++ {
		if ts.is(i, "__attribute__") {
			i = ts.next(i+1) - 1
		} else {
			rest = append(rest, ts[i])
		}
	}
	return rest
}

// withoutLambdas leaves out the bodies of lambdas.
func (ts tokens) withoutLambdas() (rest tokens) {
	for i := 0; i < len(ts); i++ {
		subscript := i > 0 && (isWord(ts[i-1].text) && !ts.is(i-1, "return") || ts.is(i-1, ")", "]", "["))
		if ts.is(i, "[") && !ts.is(i+1, "[") && !subscript {
			for i < len(ts) && !ts.is(i, "{", ";") {
				i = ts.next(i)
			}
			i = ts.next(i) - 1
		} else {
			rest = append(rest, ts[i])
		}
	}
	return rest
}

// afterAngles returns the index after the template arguments or parameters that start at i.
func (ts tokens) afterAngles(i int) int {
	for depth := 0; i < len(ts); {
		if ts.is(i, "<") {
			depth++
		} else if ts.is(i, ">") {
			depth--
		}
		if i = ts.next(i); depth <= 0 {
			break
		}
	}
	return i
}

package symbol

import (
	"strconv"
	"strings"
)

// measure reads a symbol, and fails if that has more than limit bytes once its substitutions and packs are written out.
//
// The demangling library copies what a substitution stands for, which may hold two more, so 300 bytes can make it take
// all memory. It cannot be interrupted, and demangle.MaxLength bounds only its printing. The meter follows the same
// grammar, but only adds up lengths.
func measure(symbol string, limit int) *meter {
	for pack := 1; ; {
		rest, mangled := strings.CutPrefix(symbol, "_Z")
		m := &meter{rest: rest, failed: !mangled, limit: limit, pack: pack}
		m.read(grammar()["<Encoding>"], 0)
		m.require(m.rest == "" || m.rest[0] == '.')
		if m.failed || m.pack == pack || m.revisited == 0 {
			return m
		}
		pack = m.pack // Again, since an expansion may be used with a pack that comes after it.
	}
}

// A meter reads a symbol by the rules of [mangling].
type meter struct {
	rest   string
	failed bool
	depth  int

	length, limit int   // unfolded
	candidates    []int // the unfolded length of what each substitution stands for
	pack          int   // the most elements that one has
	revisited     int   // what expansions make the library walk again
}

const digits = "0123456789"

func (m *meter) require(ok bool) {
	if !ok {
		m.rest, m.failed = "", true
	}
}

func (m *meter) grow(n int) {
	m.require(m.length+n <= m.limit)
	m.length = min(m.length+n, m.limit)
}

func (m *meter) take(n int) (taken string) {
	if m.require(n <= len(m.rest)); !m.failed {
		taken, m.rest = m.rest[:n], m.rest[n:]
		m.grow(n)
	}
	return taken
}

func (m *meter) takeAll(set string) string {
	return m.take(len(m.rest) - len(strings.TrimLeft(m.rest, set)))
}

func (m *meter) choose(r *rule) []step {
	for _, steps := range r.alternatives {
		if len(steps) == 0 || steps[0].pattern == nil || steps[0].text[0] == '?' || steps[0].pattern.match(m.rest) > 0 {
			return steps
		}
	}
	m.require(false)
	return nil
}

// read follows a rule. The current span began at the unfolded length start.
func (m *meter) read(r *rule, start int) {
	if r.nests {
		start, m.depth = m.length, m.depth+1
		m.require(m.depth <= maxNesting)
		defer func() { m.depth-- }()
	}
	for steps := m.choose(r); len(steps) > 0 && !m.failed; {
		s := &steps[0]
		switch steps = steps[1:]; {
		case s.rule != nil && !s.rule.nests && len(steps) == 0: // a tail call, so that a long list takes no stack
			steps = m.choose(s.rule)
		case s.rule != nil:
			m.read(s.rule, start)
		case s.pattern == nil:
			m.builtin(s.text, start)
		case s.text[0] == '!':
			m.require(s.pattern.match(m.rest) == 0)
		case s.text[0] != '&':
			n := s.pattern.match(m.rest)
			m.require(n > 0 || s.text[0] == '?')
			m.take(n)
		}
	}
}

// builtin takes a step that counts, or that the notation cannot express.
func (m *meter) builtin(name string, start int) {
	switch name {
	case "+":
		m.candidates = append(m.candidates, m.length-start)
	case "...":
		m.grow((m.length - start) * (m.pack - 1))
		m.revisited += m.length * m.pack
		m.require(m.revisited <= maxRevisits*m.limit)
	case "<reference>": // to a candidate: _ is the first, and 0_ the second
		var index uint64
		if id := m.takeAll(digits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"); id != "" {
			index, _ = strconv.ParseUint(id, 36, 31)
			index++
		}
		if m.require(m.take(1) == "_" && index < uint64(len(m.candidates))); !m.failed {
			m.grow(m.candidates[index])
		}
	case "<pack>":
		for elements := 1; !m.failed && !strings.HasPrefix(m.rest, "E"); elements++ {
			m.read(grammar()["<Argument>"], start)
			m.pack = max(m.pack, elements)
		}
		m.take(1)
	case "<digits>":
		m.takeAll(digits)
	case "<value>": // of a literal
		m.take(max(strings.IndexByte(m.rest, 'E'), 0))
	case "<identifier>":
		n, err := strconv.ParseUint(m.takeAll(digits), 10, 31)
		m.require(err == nil && !strings.HasPrefix(m.take(int(n)), "__uuidof")) // which has a grammar of its own
	case "<conversion>":
		// Template arguments may be the operator's or its type's, unless that is a name. The library tries both, and
		// so takes twice as long for each level.
		text := m.rest
		isName := parsePattern("N,#,St").match(strings.TrimLeft(text, "PROK")) > 0
		m.read(grammar()["<Type>"], start)
		m.require(isName || !strings.Contains(text[:len(text)-len(m.rest)], "I"))
	default:
		panic("the grammar lacks " + name)
	}
}

package symbol

import (
	"strconv"
	"strings"
)

// measure reads a symbol, and fails if that has more than limit bytes once its substitutions and packs are written out.
//
// The demangler copies what a substitution stands for, which may hold two more, so 300 bytes can make it take all
// memory, and it cannot be stopped. The meter follows the same grammar, but only adds up lengths. It fails at the few
// forms that it does not know.
func measure(symbol string, limit int) *meter {
	for pack := 1; ; {
		m := &meter{rest: symbol, limit: limit, pack: pack}
		m.expect("_Z")
		if m.encoding(); m.rest != "" && m.rest[0] != '.' {
			m.fail()
		}
		if m.failed || m.pack == pack || m.revisited == 0 {
			return m
		}
		pack = m.pack // Again, since an expansion may be used with a pack that comes after it.
	}
}

// A meter reads the Itanium C++ ABI's mangling. Once it has failed it is at the end, and all its loops stop.
type meter struct {
	rest   string
	failed bool
	depth  int

	length, limit int   // unfolded
	candidates    []int // the unfolded length of what each substitution stands for
	pack          int   // the most elements that one has
	revisited     int   // what expansions make the demangler walk again
}

const (
	digits       = "0123456789"
	lowerCase    = "abcdefghijklmnopqrstuvwxyz"
	builtinTypes = "abcdefghijlmnostvwxyz"
)

func (m *meter) fail() { m.rest, m.failed = "", true }

func (m *meter) grow(n int) {
	if m.length += n; m.length > m.limit {
		m.length = m.limit
		m.fail()
	}
}

func (m *meter) take(n int) (taken string) {
	if n > len(m.rest) {
		m.fail()
		return ""
	}
	taken, m.rest = m.rest[:n], m.rest[n:]
	m.grow(n)
	return taken
}

// sees reports whether the next bytes are each one of a set.
func (m *meter) sees(sets ...string) bool {
	for i, set := range sets {
		if i >= len(m.rest) || strings.IndexByte(set, m.rest[i]) < 0 {
			return false
		}
	}
	return true
}

// accept takes what it sees.
func (m *meter) accept(sets ...string) bool { return m.sees(sets...) && m.take(len(sets)) != "" }

func (m *meter) run(set string) string {
	return m.take(len(m.rest) - len(strings.TrimLeft(m.rest, set)))
}

func (m *meter) expect(text string) {
	if m.take(len(text)) != text {
		m.fail()
	}
}

// until reads items up to and with an E, and counts them.
func (m *meter) until(item func()) (count int) {
	for ; !m.failed && !m.accept("E"); count++ {
		item()
	}
	return count
}

// nest goes one level down, which fails if that is too deep. It returns the depth to come back to.
func (m *meter) nest() int {
	if m.depth++; m.depth > maxNesting {
		m.fail()
	}
	return m.depth - 1
}

func (m *meter) unnest(depth int) { m.depth = depth }

// candidate makes all that was read since start available for substitution.
func (m *meter) candidate(start int) { m.candidates = append(m.candidates, m.length-start) }

// expand repeats all that was read since start for each element of a pack.
func (m *meter) expand(start int) {
	m.grow((m.length - start) * (m.pack - 1))
	if m.revisited += m.length * m.pack; m.revisited > maxRevisits*m.limit {
		m.fail()
	}
}

// substitution reads what follows an S.
func (m *meter) substitution() {
	if m.accept(lowerCase) { // std, or a part of it
		if m.sees("B") {
			m.fail()
		}
		return
	}
	var index uint64
	if id := m.run(digits + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"); id != "" {
		index, _ = strconv.ParseUint(id, 36, 31)
		index++
	}
	if m.expect("_"); index >= uint64(len(m.candidates)) {
		m.fail()
		return
	}
	m.grow(m.candidates[index])
}

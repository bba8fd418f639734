package symbol

import (
	"strconv"
	"strings"
)

func (m *meter) identifier() string {
	n, err := strconv.ParseUint(m.run(digits), 10, 31)
	if err != nil {
		m.fail()
	}
	return m.take(int(n))
}

func (m *meter) index() {
	m.run(digits)
	m.expect("_")
}

func (m *meter) tags() {
	for m.accept("B") {
		m.identifier()
	}
}

func (m *meter) discriminator() {
	if m.accept("_", "_") {
		if n, _ := strconv.Atoi(m.run(digits)); n >= 10 {
			m.expect("_")
		}
	} else if m.accept("_") {
		m.run(digits)
	}
}

func (m *meter) encoding() {
	defer m.unnest(m.nest())
	switch {
	case m.accept("T", "VTIS"): // a virtual table, or the like
		m.typ()
	case m.accept("T", "A"):
		m.argument()
	case m.accept("G", "V"), m.accept("T", "HW"): // a guard, or the like
		m.name()
	case m.accept("T", "v"): // a thunk, with two offsets or one
		m.accept("n")
		m.index()
		fallthrough
	case m.accept("T", "h"):
		m.accept("n")
		m.index()
		m.encoding()
	default:
		if m.name(); strings.HasPrefix(m.rest, enableIf) {
			m.expect(enableIf[:len(enableIf)-1])
			m.arguments()
		}
		m.parameters()
		m.constraint()
	}
}

const enableIf = "Ua9enable_ifI"

func (m *meter) parameters() {
	for m.rest != "" && !m.sees("E.Q") && !m.sees("RO", "E") {
		m.typ()
	}
}

func (m *meter) constraint() {
	if m.accept("Q") {
		m.expression()
	}
}

func (m *meter) name() {
	defer m.unnest(m.nest())
	switch start := m.length; {
	case m.accept("N"):
		m.nestedName()
	case m.accept("Z"): // local to a function
		m.encoding()
		if m.expect("E"); !m.accept("s") {
			if m.accept("d") {
				m.index()
			}
			m.name()
		}
		m.discriminator()
	case m.sees("U"):
		m.unqualifiedName()
	case !m.sees("S", "t") && m.accept("S"):
		m.substitution()
		m.arguments()
	default:
		m.accept("S", "t")
		if m.unqualifiedName(); m.sees("I") {
			m.candidate(start)
			m.arguments()
		}
	}
}

func (m *meter) nestedName() {
	if !m.accept("H") {
		m.qualifiers()
		m.accept("RO")
	}
	start := m.length
	m.until(func() {
		switch {
		case m.accept("S"):
			m.substitution()
			return
		case m.accept("M"):
			return
		case m.accept("C", "I", digits):
			m.typ()
			fallthrough
		case m.accept("CD", digits):
			m.tags()
		case m.sees("D", "Tt"):
			m.typ()
		case m.sees("I"):
			m.arguments()
		case m.accept("T"):
			m.parameter()
		default:
			m.unqualifiedName()
		}
		if !m.sees("E") {
			m.candidate(start)
		}
	})
}

func (m *meter) unqualifiedName() {
	m.accept("F") // a friend
	switch start := m.length; {
	case m.accept("c", "v"):
		m.conversion()
	case m.accept("l", "i"):
		m.identifier()
	case m.sees(lowerCase):
		m.operator()
	case m.accept("L"):
		m.identifier()
		m.discriminator()
	case m.accept("U", "t"):
		m.index()
		m.candidate(start)
	case m.accept("U", "l"):
		m.closure()
	default:
		m.identifier()
	}
	m.tags()
}

// conversion fails where template arguments may be the operator's or its type's. The demangler tries both, so it takes
// twice as long for each level.
func (m *meter) conversion() {
	text := m.rest
	target := meter{rest: strings.TrimLeft(text, "PROK")}
	isNamed := target.sees("N"+digits) || target.sees("S", "t")
	if m.typ(); !isNamed && strings.Contains(text[:len(text)-len(m.rest)], "I") {
		m.fail()
	}
}

func (m *meter) closure() {
	for m.sees("T", "yntpk") {
		m.declaration()
	}
	m.constraint()
	m.parameters()
	m.constraint()
	m.expect("E")
	m.index()
}

// declaration reads that of a template's parameter.
func (m *meter) declaration() {
	defer m.unnest(m.nest())
	switch m.take(2) {
	case "Ty":
	case "Tn":
		m.typ()
	case "Tk":
		m.name()
	case "Tp":
		m.declaration()
	case "Tt":
		m.until(m.declaration)
	default:
		m.fail()
	}
}

// parameter reads what follows the T of a template's parameter.
func (m *meter) parameter() {
	if m.accept("L") {
		m.index()
	}
	m.index()
}

// arguments reads those of a template, if there are any.
func (m *meter) arguments() {
	if m.accept("I") {
		m.until(func() {
			m.argument()
			m.constraint()
		})
	}
}

func (m *meter) argument() {
	defer m.unnest(m.nest())
	switch {
	case m.accept("X"):
		m.expression()
		m.expect("E")
	case m.accept("L"):
		m.literal()
	case m.accept("IJ"):
		elements := m.until(m.argument)
		m.pack = max(m.pack, elements)
	case m.sees("T", "yntpk"):
		m.declaration()
		m.argument()
	default:
		m.typ()
	}
}

func (m *meter) literal() {
	if m.accept("_", "Z") || m.accept("Z") {
		m.encoding()
	} else {
		m.typ()
		m.take(max(strings.IndexByte(m.rest, 'E'), 0))
	}
	m.expect("E")
}

package symbol

func (m *meter) qualifiers() bool {
	const most = 4 // The demangler takes quadratic time over them.
	count := 0
	for ; m.accept("rVK") || m.accept("D", "o"); count++ {
		if count == most {
			m.fail()
		}
	}
	return count > 0
}

func (m *meter) typ() {
	defer m.unnest(m.nest())
	start := m.length
	qualified := m.qualifiers()
	qualifiedFunction := qualified && m.sees("F")
	if inner := m.length; m.unqualifiedType() && !qualifiedFunction {
		m.candidate(inner)
	}
	if qualified {
		m.candidate(start)
	}
}

// unqualifiedType reports whether the type is a new candidate for substitution.
func (m *meter) unqualifiedType() bool {
	switch start := m.length; {
	case m.accept(builtinTypes), m.accept("D", "acfdehusin"):
		return false
	case m.accept("D", "F", digits): // such as _Float16
		if m.run(digits); !m.accept("_xb") {
			m.fail()
		}
		return false
	case m.accept("U", "l"):
		m.closure()
		return false
	case m.accept("U", "t"):
		m.index()
	case !m.sees("S", "t") && m.accept("S"):
		m.substitution()
		isTemplate := m.sees("I")
		m.arguments()
		return isTemplate
	case m.accept("OPRCG"):
		m.typ()
	case m.accept("T", "sue"), m.sees("NSZ" + digits):
		m.name()
	case m.accept("T"):
		if m.parameter(); m.sees("I") {
			m.candidate(start)
			m.arguments()
		}
	case m.accept("F"):
		m.accept("Y")
		m.parameters()
		m.accept("RO")
		m.expect("E")
	case m.accept("A"):
		if m.run(digits) == "" && !m.sees("_") {
			m.expression()
		}
		m.expect("_")
		m.typ()
	case m.accept("D", "v", "_"):
		m.expression()
		m.expect("_")
		m.typ()
	case m.accept("D", "v"):
		m.index()
		m.typ()
	case m.accept("D", "BU"): // _BitInt
		m.index()
	case m.accept("M"):
		m.typ()
		m.typ()
	case m.accept("U"): // such as an address space
		m.identifier()
		m.arguments()
		m.typ()
	case m.accept("u"):
		if m.identifier(); m.accept("I") {
			m.typ()
			m.expect("E")
		}
	case m.accept("D", "Tt"):
		m.expression()
		m.expect("E")
	case m.accept("D", "p"):
		m.typ()
		m.expand(start)
	default:
		m.fail()
	}
	return true
}

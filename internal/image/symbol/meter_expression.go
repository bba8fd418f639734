package symbol

import "strings"

// operands says what follows the code of each operator: an expression (e), a type (t), expressions up to an E (l),
// template arguments up to an E (a), an operator (o), a member (m), an unqualified name (n), or what new takes (w).
var operands = func() map[string]string {
	table := map[string]string{}
	for shape, codes := range map[string]string{
		"":    "tr",
		"e":   "ad at aw az co da de dl gs mm ng nt nx pp ps sZ sz te ti tw",
		"ee":  "aN aS aa an cm dV ds dv dx eO eo eq ge gt ix lS le ls lt mI mL mi ml ne oR oo or pL pl pm rM rS rm rs ss",
		"eee": "qu dX", "t": "st", "te": "cc dc rc sc", "el": "cl cp", "l": "il", "tl": "tl", "a": "sP",
		"oe": "fl fr", "oee": "fL fR", "em": "dt pt", "ne": "di", "w": "na nw",
	} {
		for code := range strings.FieldsSeq(codes) {
			table[code] = shape
		}
	}
	return table
}()

// operator returns the shape of its operands.
func (m *meter) operator() string {
	shape, known := operands[m.take(2)]
	if !known {
		m.fail()
	}
	return shape
}

func (m *meter) expression() {
	defer m.unnest(m.nest())
	switch start := m.length; {
	case m.accept("L"):
		m.literal()
	case m.accept("T"):
		m.parameter()
	case m.accept("s", "r"):
		m.unresolvedName()
	case m.accept("s", "p"):
		m.expression()
		m.expand(start)
	case m.accept("f", "p", "T"): // this
	case m.sees("f", "p"), m.sees("f", "L", digits): // a function's parameter
		m.run("fL" + digits)
		m.expect("p")
		m.qualifiers()
		m.index()
	case m.accept("o", "n"), m.sees(digits):
		m.unqualifiedName()
		m.arguments()
	case m.accept("u"):
		if strings.HasPrefix(m.identifier(), "__uuidof") { // which has a grammar of its own
			m.fail()
		}
		m.until(m.argument)
	case m.accept("r", "Q"):
		for !m.failed && !m.accept("_") {
			m.typ()
		}
		fallthrough
	case m.accept("r", "q"):
		m.until(m.requirement)
	case m.accept("c", "v"):
		if m.typ(); m.accept("_") {
			m.until(m.expression)
		} else {
			m.expression()
		}
	case m.accept("p", "p", "_"), m.accept("m", "m", "_"):
		m.expression()
	default:
		for _, kind := range m.operator() {
			m.operand(kind)
		}
	}
}

func (m *meter) operand(kind rune) {
	switch kind {
	case 'e':
		m.expression()
	case 't':
		m.typ()
	case 'l':
		m.until(m.expression)
	case 'a':
		m.until(m.argument)
	case 'o':
		m.operator()
	case 'n':
		m.unqualifiedName()
	case 'm':
		if m.sees("L") || m.sees("s", "r") {
			m.expression()
		} else {
			m.memberName()
		}
		if m.sees("I") {
			m.fail()
		}
	case 'w':
		for !m.failed && !m.accept("_") {
			m.expression()
		}
		if m.typ(); m.sees("i", "l") {
			m.expression()
		} else if m.accept("p", "i") || m.sees("E") {
			m.until(m.expression)
		}
	}
}

func (m *meter) requirement() {
	switch m.take(1) {
	case "X":
		m.expression()
		if m.accept("N"); m.accept("R") {
			m.name()
		}
	case "T":
		m.typ()
	case "Q":
		m.expression()
	default:
		m.fail()
	}
}

// unresolvedName reads what follows sr. The ABI leaves open which parts are candidates, so this follows the demangler.
func (m *meter) unresolvedName() {
	start := m.length
	if m.sees("TDS") {
		m.typ()
		if m.memberName(); m.sees("I") {
			m.fail()
		}
		return
	}
	if m.accept("N") {
		m.typ()
	}
	m.until(func() {
		if m.identifier(); m.sees("I") {
			m.candidate(start)
			m.arguments()
		}
	})
	m.memberName()
}

func (m *meter) memberName() {
	if m.accept("o", "n") {
		m.operator()
	} else {
		m.identifier()
	}
	m.arguments()
}

package difftest

import "fmt"

// class is a set of kinds of types.
type class uint16

const (
	boolean class = 1 << iota
	signed
	unsigned
	float
	signedVector
	unsignedVector
	floatVector
	statement  // may be deleted, or replaced by a statement inside it
	definition // may be deleted
	syntax     // may only be replaced by one of its type's simplest values

	integer       = signed | unsigned
	integerVector = signedVector | unsignedVector
	vector        = integerVector | floatVector
	integers      = integer | integerVector
	floats        = float | floatVector
	number        = integers | floats
	value         = boolean | number
)

// ctype is the type of a node. Those of values have the names that harness/difftest.h gives them.
type ctype struct {
	name     string
	class    class
	bits     int // of an element
	count    int
	element  *ctype   // itself for a scalar
	simplest []string // what the shrinker tries in a node's place, best first
}

func (t *ctype) is(c class) bool { return t.class&c != 0 }
func (t *ctype) size() int       { return t.bits / 8 * t.count }

// table names the inputs that suit the type.
func (t *ctype) table() string {
	if t.is(floats) {
		return fmt.Sprint("float", t.bits)
	}
	return fmt.Sprint("int", t.bits)
}

var (
	statementType  = &ctype{class: statement}
	definitionType = &ctype{class: definition}
	fixedType      = &ctype{class: syntax}
	attributesType = &ctype{class: syntax, simplest: []string{""}}
	gridType       = &ctype{class: syntax, simplest: []string{
		"1, 1, 1, 1, 1, 1", "4, 1, 1, 4, 1, 1", "64, 1, 1, 64, 1, 1", "64, 1, 1, 256, 1, 1",
	}}
	boolType = &ctype{name: "bool", class: boolean, bits: 8, count: 1, simplest: []string{"0", "1"}}

	numberTypes, typeNamed = makeNumberTypes()
)

const widestType = 16 // bytes

func makeNumberTypes() (all []*ctype, named map[string]*ctype) {
	named = map[string]*ctype{boolType.name: boolType}
	add := func(t *ctype) {
		t.simplest = []string{"((" + t.name + ")0)", "((" + t.name + ")1)"}
		all, named[t.name] = append(all, t), t
	}
	for _, kind := range []struct {
		letter         string
		scalar, vector class
		narrowest      int
	}{{"i", signed, signedVector, 8}, {"u", unsigned, unsignedVector, 8}, {"f", float, floatVector, 16}} {
		for bits := kind.narrowest; bits <= 64; bits *= 2 {
			scalar := &ctype{name: fmt.Sprint(kind.letter, bits), class: kind.scalar, bits: bits, count: 1}
			scalar.element = scalar
			add(scalar)
			for count := 2; count <= 4 && count*scalar.size() <= widestType; count *= 2 {
				name := fmt.Sprint(scalar.name, "x", count)
				add(&ctype{name: name, class: kind.vector, bits: bits, count: count, element: scalar})
			}
		}
	}
	return all, named
}

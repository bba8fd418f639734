package difftest

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// generator makes one kernel. Each kernel has biases of its own (swarm testing): it leaves out many types and rules and
// favours a few, which reaches combinations that an even mixture almost never would.
type generator struct {
	*rand.Rand
	biases map[string]int // by the name of a type or rule

	symbols   int
	budget    int // statements left
	groupSize int
	shared    int // bytes of LDS taken
	common    int // bytes taken of the memory that all work-items share
	columns   int // bytes of memory taken for each work-item

	functions []string
	signature []*ctype // of all functions: the result, then the parameters
}

// variable is something that can be read.
type variable struct {
	name     string // or a form
	typ      *ctype
	uniform  bool // it is equal in all the work-items of a group that can see it
	writable bool
	builtIn  bool
}

// scope is what may be used, and what holds, at one place in a function.
type scope struct {
	variables []variable
	areas     []string // pointers to AREA bytes that only this work-item touches
	counters  []string // forms of atomic statements on memory that work-items share

	inKernel     bool
	convergent   bool   // all the work-items of a group come here together
	exit         string // a form that leaves the function, unless that would strand others at a barrier
	loop         string // the counter of the innermost loop
	loopDiverges bool   // work-items may leave that loop apart
	answer       string // the variable that a function returns
	nesting      int

	uniform bool // expressions must be
	depth   int  // that expressions may have
}

func (s scope) with(v variable) scope {
	s.variables = append(slices.Clip(s.variables), v)
	return s
}

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// joined returns the texts of the first count numbers, run together.
func joined(count int, text func(i int) string) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(text(i))
	}
	return all.String()
}

// weighted picks by weight. It fails if all weigh nothing.
func weighted[T any](g *generator, choices []T, weight func(T) int) (chosen T, ok bool) {
	total := 0
	for _, choice := range choices {
		if w := weight(choice); w > 0 {
			if total += w; g.IntN(total) < w {
				chosen = choice
			}
		}
	}
	return chosen, total > 0
}

// bias returns this kernel's weight for a type or a rule. It is never 0, so that some choice is always left.
func (g *generator) bias(name string) int {
	if g.biases[name] == 0 {
		g.biases[name] = pick(g, 1, 30, 30, 30, 90)
	}
	return g.biases[name]
}

func (g *generator) symbol(prefix string) string {
	g.symbols++
	return fmt.Sprint(prefix, "_", g.symbols)
}

func (g *generator) typeOf(c class) *ctype {
	t, _ := weighted(g, numberTypes, func(t *ctype) int {
		if !t.is(c) {
			return 0
		}
		weight := 2
		switch {
		case t.count == 1 && t.bits == 32:
			weight = 16
		case t.count == 1 || t.bits == 16 || t.name == "f32x2":
			weight = 8
		}
		if t.is(floats) {
			weight *= 2 // There are half as many.
		}
		if t.is(vector) {
			weight /= 2
		}
		return weight * g.bias(t.name)
	})
	return t
}

// A form is C with these in it, where T is the type at hand:
//
//	@(a b c)       one of these words
//	@7, @1..15     a number below 7; one from 1 to 15
//	@T, @E, @U     T, its element, and the unsigned scalar of that width
//	@W, @M, @K     that width in bits, the width less one, and a number below it
//	@N, @S, @table the count of T's elements, its size in bytes, and the inputs that suit it
//	@area          a pointer to memory of the work-item's own
//	$T, $E, $u32   an expression of that type
//	$I, $F         an expression of any integer or floating scalar type
//	$C             a constant of type T
//	$index         a cheap u32
//	$block         statements
var (
	choicePattern = regexp.MustCompile(`@\([^)]*\)`)
	wordPattern   = regexp.MustCompile(`@([0-9]+(\.\.[0-9]+)?|[A-Z]|[a-z]+)`)
	holePattern   = regexp.MustCompile(`\$\w+`)
)

// words settles everything in a form but its holes.
func (g *generator) words(s scope, t *ctype, form string) string {
	form = choicePattern.ReplaceAllStringFunc(form, func(choices string) string {
		return pick(g, strings.Fields(choices[2:len(choices)-1])...)
	})
	return wordPattern.ReplaceAllStringFunc(form, func(word string) string { return fmt.Sprint(g.word(s, t, word[1:])) })
}

func (g *generator) word(s scope, t *ctype, word string) any {
	switch word {
	case "T":
		return t.name
	case "E":
		return t.element.name
	case "U":
		return fmt.Sprint("u", t.bits)
	case "W":
		return t.bits
	case "M":
		return t.bits - 1
	case "K":
		return pick(g, g.IntN(t.bits), g.IntN(t.bits)&^7)
	case "N":
		return t.count
	case "S":
		return t.size()
	case "table":
		return t.table()
	case "area":
		return pick(g, s.areas...)
	}
	first, last, isRange := strings.Cut(word, "..")
	low, err := strconv.Atoi(first)
	if err != nil {
		panic("BUG: a form has @" + word)
	}
	if !isRange {
		return g.IntN(low)
	}
	high, _ := strconv.Atoi(last) // The pattern allows only digits.
	return low + g.IntN(high-low+1)
}

// expand makes a node of type result from a form.
func (g *generator) expand(s scope, result, t *ctype, form string) *node {
	form = g.words(s, t, form)
	n := &node{typ: result, text: holePattern.Split(form, -1)}
	for _, hole := range holePattern.FindAllString(form, -1) {
		n.children = append(n.children, g.fill(s, t, hole[1:]))
	}
	return n
}

func (g *generator) fill(s scope, t *ctype, hole string) *node {
	switch hole {
	case "T":
	case "E":
		t = t.element
	case "I":
		t = g.typeOf(integer)
	case "F":
		t = g.typeOf(float)
	case "C":
		return g.constant(t)
	case "index":
		t, s.depth = typeNamed["u32"], min(s.depth, g.IntN(2))
		s.uniform = s.uniform || g.chance(20)
	case "block":
		return g.block(s, 1+g.IntN(3))
	default:
		t = typeNamed[hole]
	}
	return g.expression(s, t)
}

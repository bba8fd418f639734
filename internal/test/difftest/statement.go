package difftest

import (
	"fmt"
	"slices"
	"strings"
)

// production is a way to make a statement. It returns nil where it does not apply.
type production struct {
	name   string
	weight int
	nests  bool
	make   func(*generator, scope) *node
}

var productions []production

func init() { // They refer back to the table.
	productions = []production{
		{"assignment", 50, false, (*generator).assignment},
		{"result", 14, false, (*generator).result},
		{"store", 16, false, (*generator).store},
		{"own atomic", 5, false, (*generator).ownAtomic},
		{"shared atomic", 14, false, (*generator).sharedAtomic},
		{"call", 20, false, (*generator).call},
		{"jump", 14, false, (*generator).jump},
		{"across lanes", 8, false, (*generator).acrossLanes},
		{"registers", 3, false, (*generator).registers},
		{"branch", 18, true, (*generator).branch},
		{"loop", 14, true, (*generator).loop},
		{"switch", 4, true, (*generator).selection},
		{"exchange", 7, true, (*generator).exchange},
		{"tally", 4, true, (*generator).tally},
		{"hoard", 2, true, (*generator).addRegisterPressure},
	}
}

const (
	maxNesting = 3
	maxShared  = 64 << 10
)

func (g *generator) block(s scope, count int) *node {
	var statements []*node
	for len(statements) < count && (g.budget > 0 || len(statements) == 0) {
		p, _ := weighted(g, productions, func(p production) int {
			if p.nests && (s.nesting >= maxNesting || g.budget < 2) {
				return 0
			}
			return p.weight * g.bias(p.name)
		})
		inner := s
		inner.uniform, inner.depth = false, pick(g, 1, 2, 2, 3)
		if p.nests {
			inner.nesting++
			inner.depth = pick(g, 1, 1, 2)
		}
		if n := p.make(g, inner); n != nil {
			statements = append(statements, n)
			g.budget--
		}
	}
	return sequence(statementType, statements)
}

func (g *generator) statement(s scope, t *ctype, form string) *node {
	return g.expand(s, statementType, t, form+"\n")
}

// target picks a variable to write. One that is uniform must stay so.
func (g *generator) target(s scope, c class, uniform bool) (variable, bool) {
	return weighted(g, s.variables, func(v variable) int {
		if v.writable && v.typ.is(c) && (!v.uniform || uniform && s.convergent) {
			return 1
		}
		return 0
	})
}

func (g *generator) assignment(s scope) *node {
	v, _ := g.target(s, value, true)
	s.uniform = v.uniform
	operator := "@(= += -= ^= ^=)" // Most keep the old value in play.
	switch {
	case v.typ.is(floats):
		operator = "@(= += -= *=)"
	case v.typ.is(boolean):
		operator = "@(= ^=)"
	}
	return g.statement(s, v.typ, v.name+" "+operator+" $T;")
}

// mixInto returns a statement that mixes the value of a form into an integer variable.
func (g *generator) mixInto(s scope, t *ctype, form string) *node {
	v, _ := g.target(s, integer, false)
	if strings.Contains(v.name, "$") { // The order of an index and a side effect would be open.
		return g.statement(s, t, "{ u64 r = "+form+"; "+v.name+" ^= r; }")
	}
	return g.statement(s, t, v.name+" @(+= ^=) "+form+";")
}

// column takes memory for a value of each work-item.
func (g *generator) column(typeName string, size int) string {
	g.columns += size
	return fmt.Sprintf("COLUMN(%s, %d)", typeName, g.columns-size)
}

// report returns a statement that stores the value of a form where it will be compared.
func (g *generator) report(s scope, t *ctype, form string) *node {
	place := g.column(t.name, t.size()) + pick(g, "[id]", "[id]", "[id]", "[ITEMS - 1 - id]", "[(id + 3) % ITEMS]")
	switch {
	case t.is(float):
		form = "CANONICAL(@T, " + form + ")"
	case t.is(floatVector):
		var elements []string
		for i := range t.count {
			elements = append(elements, fmt.Sprintf("CANONICAL(@E, r[%d])", i))
		}
		form = "({ @T r = " + form + "; (@T){" + strings.Join(elements, ", ") + "}; })"
	}
	return g.statement(s, t, place+" = "+form+";")
}

func (g *generator) result(s scope) *node {
	if !s.inKernel {
		return nil
	}
	s.uniform = g.chance(20)
	return g.report(s, g.typeOf(number), "$T")
}

func (g *generator) store(s scope) *node {
	if len(s.areas) == 0 {
		return nil
	}
	return g.statement(s, g.typeOf(integers), pick(g,
		"((@T *)@area)[$index % (AREA / @S)] @(= += ^=) $T;",
		"((@T *)@area)[$index % (AREA / @S)] @(= += ^=) $T;",
		"(("+pick(g, "", "volatile ")+"@T *)@area)[@16 % (AREA / @S)] = $T;",
		"STORE(@T, @area + $index % 16, $T);",
		pick(g,
			"__builtin_memmove((u32 *)@area + @4, (u32 *)@area + $index % 4, @(8 12 12 16));",
			"__builtin_memset(@area + @16, $u8, @1..16);",
		),
	))
}

const (
	memoryOrder = "__ATOMIC_@(RELAXED RELAXED RELAXED ACQ_REL SEQ_CST)"
	memoryScope = "__MEMORY_SCOPE_@(DEVICE DEVICE SYSTEM)"
)

// ownAtomic may use the value that it finds, because no other work-item is involved.
func (g *generator) ownAtomic(s scope) *node {
	if len(s.areas) == 0 {
		return nil
	}
	t := typeNamed[pick(g, "u32", "i32", "u64", "i64", "u32", "u8", "i16")]
	const operands = "@T *p = (@T *)@area + $index % (AREA / @S), x = $T"
	return g.mixInto(s, t, pick(g,
		"({ "+operands+"; __scoped_atomic_@(fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_min fetch_max "+
			"fetch_nand exchange_n)(p, x, "+memoryOrder+", "+memoryScope+"); })",
		"({ "+operands+", old = $bool ? *p : 1; __atomic_compare_exchange_n(p, &old, x, 0, "+memoryOrder+
			", __ATOMIC_RELAXED) + old; })",
	))
}

// counterCells is how many elements a counter has.
const counterCells = 4

// counter returns a type, and the form of an atomic statement on an array of it whose result does not depend on order.
// Floating-point sums are of small whole numbers, so they are exact.
func (g *generator) counter(array string) (*ctype, string) {
	t := typeNamed[pick(g, "u32", "i32", "u64", "i64", "f32", "f64", "u32", "f32", "f64", "u16")]
	operation, operand := "@(add add sub or xor min max)", "$"+t.name
	if t.is(float) {
		operation, operand = "@(add add add min max)", "(@T)($i8 >> 3)"
	}
	return t, g.words(scope{}, t, fmt.Sprintf("__scoped_atomic_fetch_%s((@T *)%s + %s, %s, %s, %s);",
		operation, array, pick(g, "@4", "$index % 4"), operand, memoryOrder, memoryScope))
}

func (g *generator) sharedAtomic(s scope) *node {
	if !s.inKernel {
		return nil
	}
	s.uniform = g.chance(20)
	if len(s.counters) > 0 {
		return g.statement(s, nil, pick(g, s.counters...))
	}
	if g.common == commonBytes || g.chance(50) {
		return nil
	}
	_, form := g.counter(fmt.Sprintf("(memory + %d)", g.common))
	g.common += counterCells * 8
	return g.statement(s, nil, form)
}

// takeShared reserves more LDS (shared memory), and reports whether it fits.
func (g *generator) takeShared(bytes int) bool {
	const padding = 16
	if g.shared+bytes+padding > maxShared {
		return false
	}
	g.shared += bytes + padding
	return true
}

// tally has work-items update counters in LDS, and then read them.
func (g *generator) tally(s scope) *node {
	if !s.convergent || !g.takeShared(counterCells*8) {
		return nil
	}
	name := g.symbol("tally")
	t, form := g.counter(name)
	inner := s.apart()
	inner.counters = append(slices.Clip(s.counters), form)
	start := g.words(s, t, "SHARED @T "+name+"[4];\nfor (u32 i = local; i < 4; i += size) "+name+"[i] = 1;\nBARRIER();\n")
	return compose(statementType, start+"$$BARRIER();\n$BARRIER();\n",
		g.statement(inner, t, form), g.block(inner, 1+g.IntN(2)), g.report(s, t, name+"[$index % 4]")).defining(name)
}

// exchange has each work-item write an element of LDS, and then read those of others.
func (g *generator) exchange(s scope) *node {
	t := g.typeOf(number)
	if !s.convergent || !g.takeShared(g.groupSize*t.size()) {
		return nil
	}
	name := g.symbol("tile")
	element := variable{typ: t, name: name + pick(g,
		"[$index % size]", "[size - 1 - local]", "[(local + @1..40) % size]", "[local / 2]", "[local & -@(2 4 32)]")}
	start := g.words(s, t, "SHARED @T "+name+"[GROUP];\n"+name+"[local] = $;\nBARRIER();\n")
	inner := s.with(element)
	inner.loop, inner.exit = "", ""
	return compose(statementType, start+"$$BARRIER();\n",
		g.expression(s, t), g.report(s, t, element.name), g.block(inner, 1+g.IntN(2))).defining(name)
}

// apart returns the scope of statements that work-items run at their own pace, but all come out of.
func (s scope) apart() scope {
	s.convergent, s.loop, s.exit = false, "", ""
	return s
}

func (g *generator) acrossLanes(s scope) *node {
	if !s.convergent {
		return nil
	}
	const control = "@(@256 0x100+@1..15 0x110+@1..15 0x120+@1..15 0x140 0x141)"
	// In a ballot, clang 22 makes "less or greater" true of a NaN. So a vote is not just any condition.
	vote := pick(g, "$T < $T", "$i16 >= $i16", "$u64 > $u64", "$f32 < $f32", "$f16 >= $f16", "HIDE(u32, $bool)")
	s.depth = 1
	return g.mixInto(s, typeNamed["u32"], pick(g,
		"BALLOT("+vote+") % 0xffffffffff", "__builtin_popcountll(BALLOT("+vote+"))",
		"FIRST_LANE($T)", "READ_LANE($T, @64)", "SHUFFLE($T, $index)", "SWIZZLE($T, @(31 @32), @(0 @32), @32)",
		"DPP(0u, $T, "+control+", 15, 15, 1)", "DPP($T, $T, "+control+", @(15 @16), @(15 @16), @2)",
	))
}

func (g *generator) call(s scope) *node {
	if len(g.functions) == 0 {
		return nil
	}
	callee := pick(g, g.functions...)
	if len(g.functions) > 1 && g.chance(50) {
		callee = "($bool ? " + g.functions[0] + " : " + g.functions[1] + ")"
	}
	s.depth = 1
	return g.callOf(s, callee, "@($index%3 2)")
}

func (g *generator) callOf(s scope, callee, depth string) *node {
	form := callee + "(in, @area, " + depth +
		joined(len(g.signature)-1, func(i int) string { return ", $" + g.signature[1+i].name })
	switch result := g.signature[0]; {
	case result.is(integer):
		return g.mixInto(s, nil, form+")")
	case s.inKernel:
		return g.report(s, result, form+")")
	}
	return g.statement(s, nil, s.answer+" += "+form+");")
}

// jump leaves a loop, its iteration or the function. There is no goto: clang 22 miscompiles some at -O0.
func (g *generator) jump(s scope) *node {
	s.depth = 1
	switch {
	case s.loop != "" && (s.loopDiverges || s.convergent):
		s.uniform = !s.loopDiverges || g.chance(20)
		// The comment ties the statement to its loop.
		return g.statement(s, nil, "if ($bool) @(break continue); // "+s.loop)
	case s.exit != "" && g.chance(30):
		return g.statement(s, nil, "if ($bool && $bool) "+s.exit)
	}
	return nil
}

// decide returns the scopes of a condition and of what it controls.
func (g *generator) decide(s scope) (condition, body scope) {
	condition, body = s, s
	condition.uniform = g.chance(35)
	body.convergent = s.convergent && condition.uniform
	return condition, body
}

func (g *generator) branch(s scope) *node {
	condition, body := g.decide(s)
	arms := g.statement(body, nil, pick(g, "{\n$block}", "{\n$block} else {\n$block}"))
	return join("if (", g.expression(condition, boolType), ") ", arms)
}

// join puts a controlling expression in front of the statement that it controls.
func join(before string, control *node, after string, rest *node) *node {
	rest.text = append([]string{before, after + rest.text[0]}, rest.text[1:]...)
	rest.children = append([]*node{control}, rest.children...)
	return rest
}

func (g *generator) selection(s scope) *node {
	condition, body := g.decide(s)
	labels := g.Perm(6)
	form := "{\n" + joined(2+g.IntN(2), func(i int) string {
		return fmt.Sprintf("case %d: {\n$block} @(break; break; /**/)\n", labels[i])
	})
	form += pick(g, "default: {\n$block}\n}", "}")
	return join("switch (", g.expression(condition, typeNamed["u32"]), " % 6) ", g.statement(body, nil, form))
}

func (g *generator) loop(s scope) *node {
	condition, body := g.decide(s)
	body.convergent = body.convergent && g.chance(60)
	i := g.symbol("i")
	body = body.with(variable{name: i, typ: typeNamed["u32"], uniform: true})
	body.loop, body.loopDiverges = i, !body.convergent
	// Unrolling is slow to compile, and gives nothing that straight code does not.
	head := "#pragma nounroll\nfor (u32 " + i + " = 0, n = "
	rest := g.words(s, nil, " % @(4 5) + @2; "+i+" < n; "+i+"++) ")
	return join(head, g.expression(condition, typeNamed["u32"]), rest, g.statement(body, nil, "{\n$block}")).defining(i)
}

func (g *generator) registers(s scope) *node {
	v, _ := g.target(s, number, false)
	if v.typ.size() < 4 || v.typ.bits == 8 || strings.Contains(v.name, "$") || g.chance(30) {
		return leaf(statementType, "EVICT();\n")
	}
	return g.statement(s, v.typ, "@(PIN PIN_ACCUMULATOR)("+v.name+");")
}

// addRegisterPressure keeps many registers busy during a block.
func (g *generator) addRegisterPressure(s scope) *node {
	if !s.inKernel {
		return nil
	}
	name := g.symbol("hoard")
	count := pick(g, 1, 2, 3, 4, 8)
	each := func(format string) string {
		return joined(count, func(i int) string { return fmt.Sprintf(format, name, i) })
	}
	form := fmt.Sprintf("u32x16 %s[%d];\n", name, count) + each("%s[%d] = LOAD(u32x16, in->int32 + id + @4000);\n")
	pins := strings.TrimSpace(each("PIN(%s[%d]); ")) + "\n"
	sum := each(" + %s[%d].s@(0 1 2 3 4 5 6 7) * %[1]s[%[2]d].s@(8 9 a b c d e f)")
	return compose(statementType, g.words(s, nil, form)+pins+"$"+pins+"$",
		g.block(s, 1+g.IntN(3)), g.report(s, typeNamed["u32"], sum[3:])).defining(name)
}

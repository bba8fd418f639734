package difftest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// generate returns the kernel of a seed, with the functions that it calls.
func generate(seed uint64) *node {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), biases: map[string]int{}}
	grid := g.grid()
	var parts []*node
	if g.chance(25) {
		g.signature = []*ctype{g.typeOf(pick(g, integer, number))}
		for range pick(g, 1, 2, 2, 3, 10) {
			g.signature = append(g.signature, g.typeOf(number))
		}
		for range 1 + g.IntN(2) {
			parts = append(parts, g.function())
		}
	}
	return sequence(fixedType, append(parts, g.kernel(grid)))
}

// grid picks the sizes of a group and of the grid: whole waves or not, in up to three dimensions.
func (g *generator) grid() *node {
	group := pick(g,
		[3]int{64, 1, 1}, [3]int{128, 1, 1}, [3]int{32, 1, 1}, [3]int{1 + g.IntN(150), 1, 1},
		[3]int{16, 6, 1}, [3]int{8, 4, 2}, [3]int{1 + g.IntN(20), 1 + g.IntN(6), 1},
		[3]int{1 + g.IntN(7), 1 + g.IntN(5), 1 + g.IntN(4)},
	)
	grid := group
	if g.chance(2) {
		group = pick(g, [3]int{1024, 1, 1}, [3]int{2, 512, 1}, [3]int{3, 2, 150})
		grid = group
	} else {
		for range 2 {
			axis := pick(g, 0, 0, 1, 2)
			grid[axis] += pick(g, group[axis], group[axis], g.IntN(group[axis]))
		}
	}
	g.groupSize = group[0] * group[1] * group[2]
	return leaf(gridType, fmt.Sprintf("%d, %d, %d, %d, %d, %d", group[0], group[1], group[2], grid[0], grid[1], grid[2]))
}

// builtIns makes variables from declarations.
func builtIns(uniform bool, declarations ...string) (variables []variable) {
	for _, declaration := range declarations {
		t, name, _ := strings.Cut(declaration, " ")
		variables = append(variables, variable{name: name, typ: typeNamed[t], uniform: uniform, builtIn: true})
	}
	return variables
}

func everywhere() []variable {
	return append(builtIns(true, "u32 GROUP_ID(@(x x y z))"), builtIns(false, "u32 LOCAL_ID(@(x x y z))")...)
}

func (g *generator) kernel(grid *node) *node {
	s := scope{inKernel: true, convergent: true, variables: everywhere()}
	s.variables = append(s.variables, builtIns(false, "u32 id", "u32 local")...)
	s.variables = append(s.variables,
		builtIns(true, "u32 a32", "u8 a8", "i16 a16", "u64 a64", "f32 af32", "f16 af16", "f64 af64")...)

	var opening, closing []*node
	if len(g.functions) > 0 || g.chance(40) {
		opening, closing = g.areas(&s)
	}
	opening = append(opening, g.declarations(&s, 2+g.IntN(4))...)
	for _, v := range s.variables {
		if v.writable {
			closing = append(closing, g.report(s, v.typ, v.name))
		}
	}
	if g.chance(15) {
		s.convergent, s.exit = false, "return;"
	}
	g.budget = pick(g, 4, 5, 6, 7, 8, 10, 16) - 2*len(g.functions)
	if len(g.functions) > 0 {
		opening = append(opening, g.call(s))
	}
	body := sequence(fixedType, append(append(opening, g.block(s, g.budget+1)), closing...))
	return compose(fixedType, fmt.Sprintf("KERNEL(%s, $, %d, $)\n$END\n", self, g.columns), g.attributes(), grid, body)
}

// attributes may leave the compiler few registers, which makes it spill without much code.
func (g *generator) attributes() *node {
	var attributes []string
	if g.groupSize <= 256 && g.chance(50) {
		attributes = append(attributes, "SMALL_GROUPS")
	}
	if len(g.functions) == 0 && g.chance(25) {
		// With fewer scalar registers, clang 22 saves EXEC over the frame pointer.
		attributes = append(attributes, "VECTOR_REGISTERS(@(32 40 48))", "SCALAR_REGISTERS(@(48 56))")
	}
	return g.expand(scope{}, attributesType, nil, strings.Join(attributes, " "))
}

// declarations adds variables to a scope. The first is an integer, into which anything can be mixed.
func (g *generator) declarations(s *scope, count int) (statements []*node) {
	for i := range count {
		v := variable{name: g.symbol("v"), typ: g.typeOf(number), writable: true}
		name, initial := v.name, *s
		var n *node
		switch {
		case i == 0:
			v.typ = typeNamed[pick(g, "u32", "i32", "u64")]
		case g.chance(8):
			v.typ = boolType
			n = g.statement(initial, v.typ, "bool "+name+" = $T;")
		case g.chance(12):
			length := pick(g, 3, 4, 8, 8, 19, 40)
			v.name = fmt.Sprintf("%s[$index %% %d]", name, length)
			n = g.statement(initial, v.typ, fmt.Sprintf(
				"@T %s[%d];\n__builtin_memcpy(%[1]s, &INPUT(@T, @table, $index %% 1024), sizeof %[1]s);", name, length))
		default:
			v.uniform = s.inKernel && g.chance(25)
		}
		if initial.uniform = v.uniform; n == nil {
			n = compose(statementType, v.typ.name+" "+name+" = $;\n", g.input(initial, v.typ))
		}
		statements, *s = append(statements, n.defining(name)), s.with(v)
	}
	return statements
}

// areas gives each work-item memory of its own in some address spaces, and a pointer that differs by lane in which.
func (g *generator) areas(s *scope) (opening, closing []*node) {
	const fill = "\n__builtin_memcpy(NAME, in->int64 + id + @4000, AREA);"
	for _, space := range g.Perm(3)[:1+g.IntN(3)] {
		name := g.symbol("area")
		global := g.column("u8", areaBytes) + " + id * AREA"
		form := "u8 NAME[AREA] ALIGNED;"
		switch {
		case space == 0:
			form = "u8 *NAME = " + global + ";"
		case space == 1 && g.takeShared(g.groupSize*areaBytes):
			form = "SHARED u8 NAME_all[GROUP][AREA] ALIGNED;\nu8 *NAME = (u8 *)NAME_all[local];"
		}
		opening = append(opening, g.statement(*s, nil, strings.ReplaceAll(form+fill, "NAME", name)).defining(name))
		if space != 0 {
			closing = append(closing, leaf(statementType, "__builtin_memcpy("+global+", "+name+", AREA);\n"))
		}
		s.areas = append(s.areas, name)
	}
	if len(s.areas) > 1 {
		name, form := g.symbol("area"), s.areas[0]
		for _, area := range s.areas[1:] {
			form = "$bool ? " + area + " : " + form
		}
		opening = append(opening, g.statement(*s, nil, "u8 *"+name+" = "+form+";").defining(name))
		s.areas = append(s.areas, name, name)
	}
	return opening, closing
}

// function may call those before it, and itself while its depth lasts.
func (g *generator) function() *node {
	name, result := g.symbol(self), g.signature[0]
	s := scope{variables: everywhere(), areas: []string{"area"}, nesting: 1, exit: "return $" + result.name + ";"}
	head := fmt.Sprintf("static %s%s %s(const struct inputs *in, u8 *area, u32 depth",
		pick(g, "NOINLINE ", "NOINLINE ", "NOINLINE ", ""), result.name, name)
	parameters := g.signature[1:]
	head += joined(len(parameters), func(i int) string { return fmt.Sprintf(", %s p%d", parameters[i].name, i) })
	for i, t := range parameters {
		s = s.with(variable{name: fmt.Sprint("p", i), typ: t})
	}
	statements := g.declarations(&s, 1+g.IntN(2))
	sum := s.variables[len(s.variables)-len(statements)]
	answer := variable{name: g.symbol("v"), typ: result, writable: true}
	statements = append(statements, g.statement(s, result, "@T "+answer.name+" = $T;").defining(answer.name))
	s = s.with(answer)
	s.answer = answer.name
	if g.chance(30) {
		recursion := g.callOf(s, name, "depth - 1")
		recursion.text[0] = "if (depth > 0) " + recursion.text[0]
		statements = append(statements, recursion)
	}
	g.budget = 1 + g.IntN(3)
	statements = append(statements, g.block(s, g.budget))
	g.functions = append(g.functions, name)
	returned := g.expand(s, result, result, fmt.Sprintf("((@T)(%s + (@T)(@E)%s))", answer.name, sum.name))
	return compose(definitionType, head+") {\n$return $;\n}\n", sequence(fixedType, statements), returned).defining(name)
}

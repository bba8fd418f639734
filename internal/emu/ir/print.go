package ir

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// The text form of a Func:
//
//	func lanes=32 shape=64x2x1
//	b0:
//		u0 i64 = param kernarg
//		v1 i32 = workitem
//		v2 tuple = load global size=8 u0 true
//		v3 i32 = extract aux=1 v2
//		v4 bool = ltu v1 0x7
//		u5 bool = any v4
//		if u5 b1 b2
//	b1: b0
//		v6 void = store shared size=4 0x0 v4 v3
//		goto b2
//	b2: b0 b1
//		trap pc=0x40 "why"
//
// A block's label lists its predecessors, in the order of its phis' operands. A value's name starts with u if it is
// uniform. Constants are written in place: true, 0x7 (I32), 0x7L (I64), undef.i32, and i32{0,1,...} for a Table. An
// attribute is left out if it is zero. A line that starts with # is a comment.

var (
	typeNames  = []string{"void", "bool", "i32", "i64", "tuple"}
	spaceNames = []string{"global", "shared", "private", "flat"}
	scopeNames = []string{"wave", "group", "device", "system"}
	paramNames = []string{
		"kernarg", "packet", "queue", "dispatchid", "code", "datashare", "launched", "groupx", "groupy", "groupz",
		"waveindex", "wavecount", "sharedsize", "privatesize", "computeunit",
	}
	orderNames = []string{
		"relaxed", "acquire", "release", "acqrel", "storeload", "acquire+storeload", "release+storeload", "seqcst",
	}
	formatNames   = []string{"f32", "f64", "f16"}
	roundingNames = []string{"nearest", "up", "down", "zero"}
	watchNames    = []string{"unwatched", "logged", "watched"}
	helperNames   = namesOf(len(helpers), func(i int) string { return helpers[i].name })
	atomicNames   = namesOf(len(atomicEvaluators), func(i int) string { return AtomicOp(i).name() })
)

func namesOf(count int, name func(int) string) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = name(i)
	}
	return names
}

// attribute is something of a value beside its operands. It is written as one of its names, or else as key=number.
type attribute struct {
	key    string
	names  []string
	always bool // written even if it is zero
	get    func() uint64
	set    func(uint64)
}

func number[T ~uint8 | ~uint16 | ~uint64 | ~int](key string, p *T, names []string) attribute {
	return attribute{key: key, names: names, get: func() uint64 { return uint64(*p) }, set: func(n uint64) { *p = T(n) }}
}

func flag(name string, p *bool) attribute {
	return attribute{names: []string{"", name}, get: func() uint64 { return bit(*p) }, set: func(n uint64) { *p = n != 0 }}
}

// auxByte is an attribute that takes one byte of Aux.
func (v *Value) auxByte(i int, names []string, always bool) attribute {
	return attribute{
		names: names, always: always,
		get: func() uint64 { return v.Aux >> (8 * i) & 0xff }, set: func(n uint64) { v.Aux |= n << (8 * i) },
	}
}

// attributes lists them for both the printer and the parser.
func (v *Value) attributes() []attribute {
	mode := func() []attribute {
		return []attribute{
			v.auxByte(0, formatNames, v.Op != Call), v.auxByte(1, roundingNames, false),
			v.auxByte(3, []string{"", "flush"}, false),
		}
	}
	switch a := v.Access(); {
	case a != nil:
		space := number("", &a.Space, spaceNames)
		space.always = true
		return []attribute{
			space, number("", &a.Atomic, atomicNames), number("size", &a.Size, nil), number("", &a.Scope, scopeNames),
			flag("scalar", &a.Scalar), flag("beforeatomic", &a.BeforeAtomic), flag("forwave", &a.ForWave),
			number("pc", &a.PC, nil), number("", &a.Watch, watchNames), number("number", &a.Number, nil),
			flag("polls", &a.Polls), flag("returns", &a.Returns),
			number("used", &a.Used, nil), number("needed", &a.Needed, nil),
		}
	case v.Op == Param:
		return []attribute{v.auxByte(0, paramNames, true)}
	case v.Op == Product:
		return v.matrixAttributes()
	case v.Op == Fence:
		return []attribute{v.auxByte(0, orderNames, true), v.auxByte(1, scopeNames, true)}
	case v.Op == Call:
		return append([]attribute{v.auxByte(2, helperNames, true)}, mode()...)
	case v.Op.IsCompound():
		return mode()
	}
	return []attribute{number("aux", &v.Aux, nil)}
}

func (t Type) String() string { return typeNames[t] }

// String returns how an operand refers to v.
func (v *Value) String() string {
	switch {
	case v.Op == Const && v.Type == Bool:
		return strconv.FormatBool(v.Aux != 0)
	case v.Op == Const && v.Type == I64:
		return fmt.Sprintf("%#xL", v.Aux)
	case v.Op == Const:
		return fmt.Sprintf("%#x", v.Aux)
	case v.Op == Undef:
		return "undef." + v.Type.String()
	case v.Op == Table:
		return fmt.Sprintf("%v{%s}", v.Type, strings.ReplaceAll(strings.Trim(fmt.Sprint(v.Table()), "[]"), " ", ","))
	case v.Varying:
		return fmt.Sprintf("v%d", v.ID)
	}
	return fmt.Sprintf("u%d", v.ID)
}

func (v *Value) definition() []any {
	words := []any{v, v.Type, "=", v.Op}
	for _, a := range v.attributes() {
		switch n := a.get(); {
		case n == 0 && !a.always:
		case a.names != nil:
			words = append(words, a.names[n])
		case a.key == "pc":
			words = append(words, fmt.Sprintf("pc=%#x", n))
		default:
			words = append(words, fmt.Sprint(a.key, "=", n))
		}
	}
	for _, arg := range v.Args {
		words = append(words, arg.Resolved())
	}
	return words
}

func (b *Block) String() string { return fmt.Sprintf("b%d", b.Index) }

// String returns the text form, which [Parse] reads.
func (f *Func) String() string {
	var out strings.Builder
	line := func(indent string, words []any, blocks []*Block) {
		for _, b := range blocks {
			words = append(words, b)
		}
		out.WriteString(indent + fmt.Sprintln(words...))
	}
	fmt.Fprintf(&out, "func lanes=%d", f.Lanes)
	if f.Shape != (Shape{}) {
		fmt.Fprintf(&out, " shape=%dx%dx%d", f.Shape[0], f.Shape[1], f.Shape[2])
	}
	out.WriteString("\n")
	for _, b := range f.Blocks {
		line("", []any{b.String() + ":"}, b.Preds)
		for _, v := range slices.Concat(b.Phis, b.Values) {
			if v.forward == nil {
				line("\t", v.definition(), nil)
			}
		}
		words := []any{exits[b.Exit].name}
		if exits[b.Exit].control != Void {
			words = append(words, b.Control.Resolved())
		} else if b.Exit == Trap {
			words = append(words, fmt.Sprintf("pc=%#x %q", b.PC, b.Reason))
		}
		line("\t", words, b.Succs)
	}
	return out.String()
}

package ir

import (
	"fmt"
	"strings"
)

func (t Type) String() string { return [...]string{"void", "bool", "i32", "i64"}[t] }

// String returns how an operand refers to v: u for a uniform value, v for a varying one, or the constant itself.
func (v *Value) String() string {
	switch {
	case v.Op == Const:
		return fmt.Sprintf("%#x", v.Aux)
	case v.Op == Undef:
		return "undef"
	case v.Op == Table:
		return fmt.Sprintf("%x", v.Table())
	case v.Varying:
		return fmt.Sprintf("v%d", v.ID)
	}
	return fmt.Sprintf("u%d", v.ID)
}

func (v *Value) definition() string {
	text := fmt.Sprintf("%v %v = %v", v, v.Type, v.Op)
	switch a := v.Access(); {
	case a != nil:
		text += fmt.Sprintf(".%v.%d", a.Space, a.Size)
	case v.Op == Call:
		text += "." + v.Func().Name
	case v.Aux != 0 || v.Op == Word:
		text += fmt.Sprintf(".%d", v.Aux)
	}
	return text + " " + strings.Trim(fmt.Sprint(v.Args), "[]")
}

func (b *Block) String() string { return fmt.Sprintf("b%d", b.Index) }

// String returns a listing, for people.
func (f *Func) String() string {
	var out strings.Builder
	for _, b := range f.Blocks {
		fmt.Fprintf(&out, "%v: from %v\n", b, b.Preds)
		for _, values := range [][]*Value{b.Phis, b.Values} {
			for _, v := range values {
				fmt.Fprintf(&out, "\t%s\n", v.definition())
			}
		}
		switch b.Exit {
		case Goto:
			fmt.Fprintf(&out, "\tgoto %v\n", b.Succs[0])
		case If:
			fmt.Fprintf(&out, "\tif %v then %v else %v\n", b.Control, b.Succs[0], b.Succs[1])
		case Jump:
			fmt.Fprintf(&out, "\tjump %v\n", b.Control)
		case End:
			out.WriteString("\tend\n")
		case Trap:
			fmt.Fprintf(&out, "\ttrap %q\n", b.Reason)
		}
	}
	return out.String()
}

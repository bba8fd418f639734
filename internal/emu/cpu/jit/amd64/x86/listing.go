package x86

import (
	"fmt"
	"strconv"
	"strings"
)

// list writes a line of the listing. Callers check first that there is one, which spares boxing the arguments.
func (a *Assembler) list(mnemonic string, operands ...any) {
	texts := make([]string, len(operands))
	for i, o := range operands {
		texts[i] = fmt.Sprint(o)
	}
	fmt.Fprintf(a.Listing, "%6x\t%s %s\n", len(a.code), mnemonic, strings.Join(texts, ", "))
}

func (l Label) String() string { return "L" + strconv.Itoa(int(l)) }

var conditionNames = strings.Fields("o no b ae e ne be a s ns p np l ge le g")

func generalName(n, size uint8) string {
	name := []string{"ax", "cx", "dx", "bx", "sp", "bp", "si", "di"}[n%8]
	switch {
	case size == 1:
		return name[:1] + "l"
	case n >= 8:
		return "r" + strconv.Itoa(int(n)) + map[uint8]string{4: "d"}[size]
	}
	return map[uint8]string{4: "e", 8: "r"}[size] + name
}

func vectorName(n, size uint8) string {
	return map[uint8]string{16: "x", 32: "y", 64: "z"}[size] + "mm" + strconv.Itoa(int(n))
}

// String returns the operand in Intel's syntax.
func (o Operand) String() string {
	var text string
	switch o.kind {
	case general:
		text = generalName(o.reg, o.size)
	case vector:
		text = vectorName(o.reg, o.size)
	case opmask:
		text = "k" + strconv.Itoa(int(o.reg))
	case immediate:
		text = strconv.FormatInt(o.value, 10)
	case memory:
		text = "[" + o.address() + "]"
	}
	if o.mask != 0 {
		text += fmt.Sprintf("{k%d}", o.mask)
	}
	if o.zero {
		text += "{z}"
	}
	return text
}

func (o Operand) address() string {
	if o.reg == rip {
		return Label(o.value).String()
	}
	text := generalName(o.reg, 8)
	if o.index != noRegister {
		index := generalName(o.index, 8)
		if o.vsib {
			index = vectorName(o.index, o.vsize)
		}
		text += "+" + []string{"", "2*", "4*", "8*"}[o.scale] + index
	}
	if o.value != 0 {
		text += fmt.Sprintf("%+d", o.value)
	}
	return text
}

package kernelc

import (
	"cmp"
	"encoding/hex"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// debugInfo is the debug metadata of a module in LLVM assembly. Unlike DWARF, clang writes it alike for both vendors.
type debugInfo struct {
	lines   map[string]string // from a reference such as "!12" to the text of its node
	symbols map[string]string // from a function or variable to the reference of its description
	types   map[string]*Type
}

// A node is the attributes of one line of metadata, such as !DIBasicType(name: "int", size: 32).
type node map[string]string

var (
	definition = regexp.MustCompile(`^(?:define [^@]*)?@("[^"]*"|[-\w$.]+).* !dbg (!\d+)`)
	attribute  = regexp.MustCompile(`(\w+): ("[^"]*"|[^,)]*)`)
	escape     = regexp.MustCompile(`\\[[:xdigit:]]{2}`)
)

func parseDebugInfo(assembly string) *debugInfo {
	d := &debugInfo{lines: map[string]string{}, symbols: map[string]string{}, types: map[string]*Type{}}
	for line := range strings.Lines(assembly) {
		switch line[0] {
		case '!':
			ref, text, _ := strings.Cut(line, " = ")
			d.lines[ref] = strings.TrimSpace(text)
		case '@', 'd':
			if m := definition.FindStringSubmatch(line); m != nil {
				d.symbols[unquote(m[1])] = m[2]
			}
		}
	}
	return d
}

func unquote(s string) string {
	return escape.ReplaceAllStringFunc(strings.Trim(s, `"`), func(e string) string {
		b, _ := hex.DecodeString(e[1:])
		return string(b)
	})
}

func (d *debugInfo) node(ref string) node {
	n := node{}
	for _, m := range attribute.FindAllStringSubmatch(d.lines[ref], -1) {
		n[m[1]] = unquote(m[2])
	}
	return n
}

func (n node) number(name string) int {
	value, _ := strconv.Atoi(n[name])
	return value
}

func (n node) has(flag string) bool { return strings.Contains(n["flags"], "DIFlag"+flag) }

// list returns the references in a tuple such as !{null, !3}.
func (d *debugInfo) list(ref string) []string {
	return strings.FieldsFunc(strings.TrimPrefix(d.lines[ref], "!"), func(r rune) bool {
		return strings.ContainsRune("{}, ", r)
	})
}

// qualifiedName puts the names of the namespaces, classes and functions around a node before its own.
func (d *debugInfo) qualifiedName(n node) string {
	name := n["name"]
	for name != "" && n["scope"] != "" {
		if n = d.node(n["scope"]); n["name"] != "" {
			name = n["name"] + "::" + name
		}
	}
	return name
}

// linkageName returns the name that a typedef gives to a struct or an enum that has none of its own.
func linkageName(n node) string {
	name, ok := strings.CutPrefix(demangle.Filter(n["identifier"]), "typeinfo name for ")
	if !ok || strings.ContainsAny(name, "{$") {
		return ""
	}
	return name
}

func (d *debugInfo) kernel(symbol string) (k Kernel, ok bool) {
	function := d.node(d.symbols[symbol])
	signature := d.list(d.node(function["type"])["types"])
	if len(signature) == 0 {
		return k, false
	}
	k = Kernel{Symbol: symbol, Name: d.qualifiedName(function)}
	for _, ref := range signature[1:] { // after the result
		k.Params = append(k.Params, Field{Type: d.typeOf(ref)})
	}
	for _, ref := range d.list(function["retainedNodes"]) {
		if variable := d.node(ref); variable.number("arg") > 0 && variable.number("arg") <= len(k.Params) {
			k.Params[variable.number("arg")-1].Name = variable["name"]
		}
	}
	return k, true
}

func (d *debugInfo) global(symbol string) (g Global, ok bool) {
	variable := d.node(d.node(d.symbols[symbol])["var"])
	g = Global{Symbol: symbol, Name: d.qualifiedName(variable), Type: d.typeOf(variable["type"])}
	return g, g.Name != "" && variable["isLocal"] == "false"
}

var encodings = map[string]Kind{
	"DW_ATE_boolean": Bool, "DW_ATE_float": Float, "DW_ATE_signed": Int, "DW_ATE_signed_char": Int,
	"DW_ATE_unsigned": Uint, "DW_ATE_unsigned_char": Uint, "DW_ATE_UTF": Uint,
}

func (d *debugInfo) typeOf(ref string) *Type {
	if t := d.types[ref]; t != nil {
		return t
	}
	n := d.node(ref)
	t := &Type{Name: cmp.Or(d.qualifiedName(n), linkageName(n)), Size: n.number("size") / 8}
	switch strings.TrimSuffix(strings.TrimPrefix(n["tag"], "DW_TAG_"), "_type") {
	case "typedef", "const", "volatile", "restrict", "atomic":
		t = d.typeOf(n["baseType"])
	case "pointer", "reference", "rvalue_reference":
		t.Kind, t.Elem = Pointer, d.typeOf(n["baseType"])
	case "array":
		t = d.array(n)
	case "enumeration":
		t.Kind, t.Elem = Enum, d.typeOf(n["baseType"])
		for _, member := range d.list(n["elements"]) {
			c := d.node(member)
			t.Constants = append(t.Constants, Constant{c["name"], c["value"]})
		}
	case "structure", "class", "union":
		if !n.has("FwdDecl") {
			t.Kind, d.types[ref] = Struct, t // before the fields, which may point back
			t.Fields = d.fields(n, 0)
		}
	default:
		if t.Kind = encodings[n["encoding"]]; t.Name == "" {
			t.Name = "void"
		}
	}
	d.types[ref] = t
	return t
}

func (d *debugInfo) array(n node) *Type {
	t := d.typeOf(n["baseType"])
	if n.has("Vector") { // one of three elements is padded to four
		return &Type{Kind: Array, Size: n.number("size") / 8, Elem: t}
	}
	for _, dimension := range slices.Backward(d.list(n["elements"])) {
		t = &Type{Kind: Array, Size: t.Size * max(d.node(dimension).number("count"), 0), Elem: t}
	}
	return t
}

// fields returns the data members of a struct that starts at a bit offset.
func (d *debugInfo) fields(n node, start int) (fields []Field) {
	for _, ref := range d.list(n["elements"]) {
		member := d.node(ref)
		at := start + member.number("offset")
		switch tag := member["tag"]; {
		case tag != "DW_TAG_member" && tag != "DW_TAG_inheritance", member.has("StaticMember"):
		case member["name"] == "":
			inner := d.node(member["baseType"])
			for inner["tag"] == "DW_TAG_typedef" {
				inner = d.node(inner["baseType"])
			}
			fields = append(fields, d.fields(inner, at)...)
		default:
			f := Field{Name: member["name"], Type: d.typeOf(member["baseType"]), Offset: at / 8}
			if member.has("BitField") {
				f.Bits, f.Shift = member.number("size"), at%8
			}
			fields = append(fields, f)
		}
	}
	return fields
}

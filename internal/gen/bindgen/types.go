package bindgen

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
)

// goType is how a C++ type is stored in Go.
type goType struct {
	name  string
	align int
}

// A twin is the Go struct that has the layout of a C++ struct.
type twin struct {
	Name, Source string
	Size         int
	Fields       []twinField
}

type twinField struct {
	Name, Type, Comment string // Name is "_" for padding
	Offset              int
}

// An enum is an integer type and its constants.
type enum struct {
	Name, Source, Type string
	Constants          []kernelc.Constant
}

// numbers are the types that are not stored as their kind suggests. Go has no 16-bit floats, so those are bits.
var numbers = map[string]goType{
	"char":   {"byte", 1},
	"__half": {"uint16", 2}, "_Float16": {"uint16", 2}, "__fp16": {"uint16", 2},
	"__nv_bfloat16": {"uint16", 2}, "__hip_bfloat16": {"uint16", 2}, "__bf16": {"uint16", 2},
}

var numberKinds = map[kernelc.Kind]string{kernelc.Int: "int", kernelc.Uint: "uint", kernelc.Float: "float"}

func bytesType(size int) goType { return goType{fmt.Sprintf("[%d]byte", size), 1} }

// storageType returns the Go type with the layout of t, and declares it if need be. hint names an unnamed type.
func (f *file) storageType(t *kernelc.Type, hint string) goType {
	if known, ok := f.types[t]; ok {
		return known
	}
	if number, ok := numbers[t.Name]; ok {
		return number
	}
	switch t.Kind {
	case kernelc.Bool:
		return goType{"bool", 1}
	case kernelc.Int, kernelc.Uint, kernelc.Float:
		if t.Size <= 8 {
			return goType{numberKinds[t.Kind] + strconv.Itoa(8*t.Size), t.Size}
		}
	case kernelc.Pointer:
		f.pointees = append(f.pointees, t.Elem)
		return goType{"uint64", 8}
	case kernelc.Array:
		elem := f.storageType(t.Elem, hint)
		return goType{fmt.Sprintf("[%d]%s", t.Len(), elem.name), elem.align}
	case kernelc.Enum:
		f.types[t] = f.declareEnum(t, cmp.Or(t.Name, hint))
		return f.types[t]
	case kernelc.Struct:
		f.types[t] = f.declareTwin(t, cmp.Or(t.Name, hint))
		return f.types[t]
	}
	return bytesType(t.Size)
}

// paramType returns the type of a method's parameter.
func (f *file) paramType(t *kernelc.Type, hint string) string {
	switch {
	case t.Kind != kernelc.Pointer:
		return f.storageType(t, hint).name
	case t.Elem.Size == 0:
		return "any"
	}
	return "*doorbell.Buffer[" + f.storageType(t.Elem, hint).name + "]"
}

// holdsPointer reports whether a value of the type can lead a kernel to other memory.
func holdsPointer(t *kernelc.Type) bool {
	return t.Kind == kernelc.Pointer || t.Kind == kernelc.Array && holdsPointer(t.Elem) ||
		slices.ContainsFunc(t.Fields, func(f kernelc.Field) bool { return holdsPointer(f.Type) })
}

func (f *file) declareEnum(t *kernelc.Type, name string) goType {
	integer := bytesType(t.Size)
	if t.Size <= 8 {
		integer = goType{cmp.Or(numberKinds[t.Elem.Kind], "uint") + strconv.Itoa(8*t.Size), t.Size}
	}
	e := enum{Name: f.names.claim(f.prefix + camel(name)), Source: plain(name), Type: integer.name}
	for _, c := range t.Constants {
		if t.Size <= 8 {
			// MODE_FAST of enum Mode need not say "mode" twice.
			c.Name = f.names.claim(e.Name + cmp.Or(strings.TrimPrefix(camel(c.Name), camel(name)), "Value"))
			e.Constants = append(e.Constants, c)
		}
	}
	f.Enums = append(f.Enums, e)
	return goType{e.Name, integer.align}
}

func (f *file) declareTwin(t *kernelc.Type, name string) goType {
	tw := twin{Name: f.names.claim(f.prefix + camel(name)), Source: plain(name), Size: t.Size}
	names, align, end := scope{}, 1, 0
	pad := func(to int) {
		if to > end {
			tw.Fields = append(tw.Fields, twinField{Name: "_", Type: bytesType(to - end).name, Offset: end})
		}
	}
	for _, m := range members(t) {
		field := twinField{Name: names.claim(exported(m.name)), Offset: m.offset, Comment: strings.Join(m.notes, "; ")}
		stored := bytesType(m.size)
		if m.of != nil {
			stored = f.storageType(m.of, name+"::"+m.name)
		}
		if m.offset%stored.align != 0 || t.Size%stored.align != 0 {
			field.Comment = strings.TrimSuffix("a packed "+stored.name+"; "+field.Comment, "; ")
			stored = bytesType(m.size)
		}
		pad(m.offset)
		field.Type, align, end = stored.name, max(align, stored.align), m.offset+m.size
		tw.Fields = append(tw.Fields, field)
	}
	pad(t.Size)
	f.Twins = append(f.Twins, tw)
	return goType{tw.Name, align}
}

// A member is a run of a struct's bytes that gets a field.
type member struct {
	name         string
	of           *kernelc.Type // nil for bytes that hold bit-fields
	offset, size int
	notes        []string
}

// members lays fields out so that none overlap. Of those that do, the first of the largest stands for all.
func members(t *kernelc.Type) (laid []member) {
	var all []member
	for _, f := range t.Fields {
		m := member{name: f.Name, of: f.Type, offset: f.Offset, size: f.Type.Size}
		if f.Bits > 0 {
			m = member{name: "bits", offset: f.Offset, size: (f.Shift + f.Bits + 7) / 8}
			if last := len(all) - 1; last >= 0 && all[last].of == nil && f.Offset >= all[last].offset {
				m, all = all[last], all[:last]
				m.size = max(m.size, f.Offset-m.offset+(f.Shift+f.Bits+7)/8)
			}
			first := 8*(f.Offset-m.offset) + f.Shift
			m.notes = append(m.notes, fmt.Sprintf("%s is bits %d to %d", f.Name, first, first+f.Bits-1))
		} else if f.Type.Kind == kernelc.Pointer {
			m.notes = []string{plain(f.Type.String()) + ", from Buffer.Addr"}
		}
		if m.size > 0 {
			all = append(all, m)
		}
	}
	slices.SortStableFunc(all, func(a, b member) int { return cmp.Or(a.offset-b.offset, b.size-a.size) })
	for _, m := range all {
		if len(laid) == 0 || m.offset >= laid[len(laid)-1].offset+laid[len(laid)-1].size {
			laid = append(laid, m)
			continue
		}
		last := &laid[len(laid)-1]
		if size := m.offset + m.size - last.offset; size > last.size {
			last.of, last.size = nil, size
		}
		last.notes = append(last.notes, "overlaps "+m.name)
	}
	return laid
}

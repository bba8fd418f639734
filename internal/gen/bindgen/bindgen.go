// Package bindgen writes the Go file through which a program calls the kernels of one bundle.
//
// Users commit that file, so it must compile with every later release: it uses only the root package's public API.
// Start at [Output.Generate], which fills in bindings.go.tmpl.
package bindgen

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"go/format"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
	"github.com/doorbell/doorbell/internal/gen/manifest"
)

//go:embed bindings.go.tmpl
var templateText string

var bindings = template.Must(template.New("bindings").Parse(templateText))

// file is what the template shows.
type file struct {
	*Output
	Program, Loader, Embedded string // the names of the type, of its constructor and of the bundle's variable

	Methods []method
	Globals []global
	Twins   []twin
	Enums   []enum

	Partial, OptionalGlobals bool // some targets lack a kernel, or a global

	prefix   string // of every name in the package's scope
	names    scope
	types    map[*kernelc.Type]goType
	pointees []*kernelc.Type // of stored pointers; a caller needs their twins to build what they point to
}

type method struct {
	Name, Symbol, Signature string
	Only                    string // the targets that have the kernel, unless all do
	Params                  []param
	Uses                    bool // the kernel can follow pointers that are not its arguments
}

type param struct{ Name, Type string }

type global struct {
	Name, Symbol, Elem, Declaration string
	Optional                        bool
}

// Generate returns the text of the Go file for a bundle.
func (o *Output) Generate(bundle []byte, in *kernelc.Interface) ([]byte, error) {
	f := &file{Output: o, prefix: exported(o.stem), names: scope{}, types: map[*kernelc.Type]goType{}}
	maps.Copy(f.names, o.declared)
	f.Program = f.names.claim(f.prefix + "Program")
	f.Loader = f.names.claim("Load" + f.prefix)
	f.Embedded = f.names.claim("bundleOf" + f.prefix)

	indirect := slices.ContainsFunc(in.Globals, func(g kernelc.Global) bool { return holdsPointer(g.Type) })
	for i, name := range methodNames(in.Kernels) {
		f.addMethod(in.Kernels[i], name, indirect)
	}
	fields := scope{}
	for _, g := range in.Globals {
		f.OptionalGlobals = f.OptionalGlobals || g.Optional
		elem := g.Type
		if elem.Kind == kernelc.Array {
			elem = elem.Elem
		}
		f.Globals = append(f.Globals, global{
			Name: fields.claim(exported(g.Name)), Symbol: g.Symbol, Elem: f.storageType(elem, g.Name).name,
			Declaration: declaration(g.Type, g.Name), Optional: g.Optional,
		})
	}
	for i := 0; i < len(f.pointees); i++ { //nolint:intrange // the list grows meanwhile
		f.storageType(f.pointees[i], "pointee")
	}

	var text bytes.Buffer
	if err := bindings.Execute(&text, f); err != nil {
		return nil, err
	}
	formatted, err := format.Source(text.Bytes())
	if err != nil {
		return nil, fmt.Errorf("the bindings of %s are not valid Go: %w", o.Source, err)
	}
	return append(formatted, o.checksum(bundle, formatted)...), nil
}

// checksum returns the last lines of a Go file, by which Check knows that it is unedited and goes with the bundle.
func (o *Output) checksum(bundle, text []byte) string {
	return checksumPrefix + manifest.Sum(fmt.Appendf(nil, "%x %s %s", sha256.Sum256(bundle), o.Package, text)) + "\n"
}

const checksumPrefix = "\n// For doorbell gen --check: "

// Check reports why text is not the Go file that [Output.Generate] wrote for a bundle.
func (o *Output) Check(bundle, text []byte) error {
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	body, _, _ := bytes.Cut(text, []byte(checksumPrefix))
	if string(text[len(body):]) != o.checksum(bundle, body) {
		return fmt.Errorf("it has been edited, or was written for another bundle or a package other than %s", o.Package)
	}
	return nil
}

func (f *file) addMethod(k kernelc.Kernel, name string, indirect bool) {
	m := method{Name: name, Symbol: k.Symbol, Only: k.Only, Uses: indirect}
	f.Partial = f.Partial || k.Only != ""
	var declared []string
	for i, name := range paramNames(k.Params) {
		p := k.Params[i]
		m.Params = append(m.Params, param{name, f.paramType(p.Type, m.Name+"::"+name)})
		declared = append(declared, declaration(p.Type, p.Name))
		if p.Type.Kind == kernelc.Pointer {
			m.Uses = m.Uses || holdsPointer(p.Type.Elem)
		} else {
			m.Uses = m.Uses || holdsPointer(p.Type)
		}
	}
	m.Signature = plain(k.Name) + "(" + strings.Join(declared, ", ") + ")"
	f.Methods = append(f.Methods, m)
}

func declaration(t *kernelc.Type, name string) string {
	var lengths strings.Builder
	for ; t.Kind == kernelc.Array; t = t.Elem {
		fmt.Fprintf(&lengths, "[%d]", t.Len())
	}
	return plain(strings.TrimSpace(strings.Replace(t.String()+" "+name, "* ", "*", 1))) + lengths.String()
}

// Manual writes the page that lists every instruction of every target, to the path that it is given.
package main

import (
	"bytes"
	_ "embed"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/semantics"
)

//go:embed page.md.tmpl
var layout string

type page struct {
	Targets  []*column
	Sections []*section
}

// A column is the processors of one architecture. It goes by the name of the first.
type column struct {
	*target.Processor
	Names    []string
	ops      []isa.Op
	captured map[isa.Op]bool

	Card, Manual, Approximate, Unsupported int
}

func newColumns() (columns []*column) {
	for _, p := range target.Processors {
		i := slices.IndexFunc(columns, func(c *column) bool { return c.Architecture == p.Architecture })
		if i < 0 {
			i = len(columns)
			columns = append(columns, &column{Processor: p, ops: p.Family.Ops(), captured: semantics.Captured(p)})
		}
		columns[i].Names = append(columns[i].Names, p.Name)
	}
	return columns
}

type section struct {
	Title   string
	pattern *regexp.Regexp
	Rows    []*row
}

// A row is instructions of one stem that fare alike on each target.
type row struct {
	stem   string
	Names  []string
	States []string
}

var stem = regexp.MustCompile(`^[a-z]+_((buffer_atomic|atomic|buffer|cmpx?|cvt|pk)_)?[a-z]*`)

func newSections() (sections []*section) {
	for _, s := range [][2]string{
		{"Scalar memory", `^s_(load|store|buffer|scratch|atomic|dcache|atc|gl1)`},
		{"Scalar arithmetic and control", `^s_`},
		{"Vector comparisons", `^v_cmp`},
		{"Matrices", `^v_(mfma|smfmac|wmma|swmmac)_`},
		{"Vector arithmetic", `^v_`},
		{"Shared memory", `^ds_`},
		{"Global, flat and scratch memory", `^(global|flat|scratch)_`},
		{"Buffers", `^t?buffer_`},
		{"Images and graphics", ``},
	} {
		sections = append(sections, &section{Title: s[0], pattern: regexp.MustCompile(s[1])})
	}
	return sections
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: manual FILE")
	}
	text, err := render()
	if err == nil {
		err = os.WriteFile(os.Args[1], text, 0o644) //nolint:gosec // the manual is for all to read
	}
	if err != nil {
		log.Fatal(err)
	}
}

func render() ([]byte, error) {
	p := page{Targets: newColumns(), Sections: newSections()}
	for op := range isa.OpCount {
		var names []string
		states := make([]string, len(p.Targets))
		for i, t := range p.Targets {
			if !slices.Contains(t.ops, op) {
				continue
			}
			if states[i] = t.count(op); states[i] == "" {
				return nil, fmt.Errorf("%s is unsupported, but of no known kind", op)
			}
			if name := "`" + t.Family.Mnemonic(op) + "`"; !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		if names != nil {
			p.add(op, strings.Join(names, " = "), states)
		}
	}
	var text bytes.Buffer
	err := template.Must(template.New("").Funcs(template.FuncMap{"join": strings.Join}).Parse(layout)).Execute(&text, p)
	return text.Bytes(), err
}

// count returns what the table says of an operation.
func (t *column) count(op isa.Op) string {
	if !lift.Supports(op) {
		t.Unsupported++
		if kind := semantics.Kind(op); kind != "" {
			return "**no**: " + kind
		}
		return ""
	}
	switch accuracy := lift.AccuracyOf(op, t.Architecture, false); {
	case accuracy == lift.WithinULP:
		t.Approximate++
		return "≤ 1 ulp"
	case accuracy != lift.Exact:
		t.Approximate++
		return "approximate"
	case t.captured[op]:
		t.Card++
		return "card"
	}
	t.Manual++
	return "manual"
}

func (p *page) add(op isa.Op, name string, states []string) {
	s := p.Sections[slices.IndexFunc(p.Sections, func(s *section) bool { return s.pattern.MatchString(op.String()) })]
	r := &row{stem: stem.FindString(op.String()), States: states}
	alike := func(other *row) bool { return other.stem == r.stem && slices.Equal(other.States, states) }
	if i := slices.IndexFunc(s.Rows, alike); i >= 0 {
		r = s.Rows[i]
	} else {
		s.Rows = append(s.Rows, r)
	}
	r.Names = append(r.Names, name)
}

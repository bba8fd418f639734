package symbol

import (
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Limits on demangling. Its work goes by a symbol's unfolded length: with what its substitutions stand for written out.
const (
	maxUnfolded     = 1 << 18
	maxRevisits     = 8 // of that length, in expanding packs
	maxNesting      = 256
	maxReadableBits = 16

	freeUnfolded = 1 << 21 // for all the symbols of a file
	maxGrowth    = 16      // and what each of their bytes adds; most symbols grow less than twice
)

// rustHash starts the last part of a symbol in which Rust borrows C++'s mangling. The tree would show that part.
const rustHash = "17h"

// Readable demangles a C++ symbol, and cuts the result off at 64 KiB. Any other, or one beyond the limits, stays as
// it is.
func Readable(symbol string) string { return new(Demangler).Readable(symbol) }

// A Demangler is for the many symbols of one file, and keeps the work for them all in proportion to their length.
type Demangler struct{ spent int }

// Readable is the function [Readable], within what is left.
func (d *Demangler) Readable(symbol string) (name string) {
	if !strings.HasPrefix(symbol, "_Z") {
		return symbol
	}
	d.spent -= maxGrowth * len(symbol)
	limit := min(freeUnfolded-d.spent, maxUnfolded)
	m := measure(symbol, limit)
	if m.failed {
		return symbol
	}
	defer func() {
		if recover() != nil || name == "" { // The library panics at some malformed symbols.
			name = symbol
		}
	}()
	d.spent += max(m.length, m.revisited/maxRevisits)
	tree, err := demangle.ToAST(symbol)
	if err != nil {
		return symbol
	}
	nodes := countNodes(tree, limit)
	if d.spent += max(nodes-m.length, 0); nodes > limit {
		return symbol
	}
	style := []demangle.Option{demangle.LLVMStyle, demangle.MaxLength(maxReadableBits)}
	if name = demangle.ASTToString(tree, style...); strings.Contains(symbol, rustHash) {
		name = demangle.Filter(symbol, style...)
	}
	d.spent += max(len(name)/2-nodes, 0) // A parameter may stand for one long identifier.
	return name
}

// countNodes counts as often as printing visits, up to just beyond a limit. Some nodes print nothing, so a limit on
// the name's length would not stop that.
func countNodes(tree demangle.AST, limit int) (nodes int) {
	var visit func(demangle.AST) bool
	visit = func(node demangle.AST) bool {
		if nodes > limit {
			return false
		}
		nodes++
		if param, ok := node.(*demangle.TemplateParam); ok {
			param.Template.Args[param.Index].Traverse(visit)
		}
		return true
	}
	tree.Traverse(visit)
	return nodes
}

package difftest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// ErrNotRepeated means that a kernel failed among those of its batch, but passes alone.
var ErrNotRepeated = errors.New("the kernel does not fail when it is compiled alone")

// Shrink returns the source of a small kernel that fails as a generated one did, and that failure.
func (t *Tester) Shrink(ctx context.Context, f Failure) (string, Failure, error) {
	// failures tries kernels whose names are their indices.
	failures := func(sources []string) ([]Failure, error) {
		result, err := t.check(ctx, sources, []Build{f.Build}, f.Engines[:min(1, len(f.Engines))])
		return slices.DeleteFunc(result.Failures, func(other Failure) bool { return other.Kind != f.Kind }), err
	}
	tree := generate(f.Seed)
	if alone, err := failures([]string{tree.source(f.Kernel)}); len(alone) == 0 {
		return "", f, cmp.Or(err, ErrNotRepeated)
	}
	err := shrink(tree, func(sources []string) ([]bool, error) {
		found, err := failures(sources)
		fails := make([]bool, len(sources))
		for i := range fails {
			fails[i] = slices.ContainsFunc(found, func(f Failure) bool { return f.Kernel == candidateName(i) })
		}
		return fails, err
	})
	if err != nil {
		return "", f, err
	}
	source := tree.source(f.Kernel)
	result, err := t.check(ctx, []string{source}, []Build{f.Build}, t.config.Engines)
	if len(result.Failures) == 0 {
		return "", f, cmp.Or(err, ErrNotRepeated)
	}
	result.Failures[0].Seed = f.Seed
	return preamble + source, result.Failures[0], nil
}

// window is how many candidates share a run of the compiler.
const window = 12

func candidateName(i int) string { return fmt.Sprint("candidate", i) }

// oracle reports which of some kernels still fail.
type oracle func(sources []string) ([]bool, error)

// edit replaces a node.
type edit struct{ at, with *node }

// shrink changes a tree until no single edit leaves it failing. Every edit makes it smaller, so that ends.
func shrink(tree *node, fails oracle) error {
	// The passes go from coarse to fine. After each that gains something, the cheap deletions come again.
	passes := []func(*node) []*node{deletions, unwrappings, operands, constants}
	for idle, pass := 0, 0; idle < len(passes); pass++ {
		before := tree.String()
		for _, replacements := range []func(*node) []*node{passes[pass%len(passes)], unusedDefinitions} {
			if err := sweep(tree, replacements, fails); err != nil {
				return err
			}
		}
		if idle++; tree.String() != before {
			idle = 0
		}
	}
	return nil
}

// sweep tries the edits of one pass, those that remove most first.
func sweep(tree *node, replacements func(*node) []*node, fails oracle) error {
	var pending []edit
	gain := map[edit]int{}
	for _, n := range tree.all() {
		for _, with := range replacements(n) {
			e := edit{n, with}
			pending, gain[e] = append(pending, e), len(n.String())-len(with.String())
		}
	}
	slices.SortStableFunc(pending, func(a, b edit) int { return gain[b] - gain[a] })

	edited := map[*node]bool{}
	for len(pending) > 0 {
		var tries [][]edit
		for ; len(pending) > 0 && len(tries) < window; pending = pending[1:] {
			if _, ok := preview(tree, pending[:1], ""); ok && !edited[pending[0].at] {
				tries = append(tries, pending[:1])
			}
		}
		good, err := survivors(tree, tries, fails)
		if err != nil {
			return err
		}
		if len(good) == 0 {
			continue
		}
		// Each works alone. Most often they also work together, so try the first two, the first three, and so on.
		best, together := good[0], [][]edit(nil)
		for all, i := best, 1; i < len(good); i++ {
			more := slices.Concat(all, good[i])
			if _, ok := preview(tree, more, ""); ok {
				all, together = more, append(together, more)
			}
		}
		if together, err = survivors(tree, together, fails); err != nil {
			return err
		}
		if len(together) > 0 {
			best = together[len(together)-1]
		}
		for _, e := range best {
			*e.at, edited[e.at] = *e.with, true
		}
	}
	return nil
}

// survivors returns the sets of edits after which the tree still fails.
func survivors(tree *node, tries [][]edit, fails oracle) ([][]edit, error) {
	if len(tries) == 0 {
		return nil, nil
	}
	sources := make([]string, len(tries))
	for i, edits := range tries {
		sources[i], _ = preview(tree, edits, candidateName(i))
	}
	failed, err := fails(sources)
	if err != nil {
		return nil, err
	}
	var good [][]edit
	for i, edits := range tries {
		if failed[i] {
			good = append(good, edits)
		}
	}
	return good, nil
}

// preview returns the source that edits would give, unless they clash or leave a symbol undefined.
func preview(tree *node, edits []edit, name string) (string, bool) {
	for i, e := range edits {
		again := slices.ContainsFunc(edits[:i], func(earlier edit) bool { return earlier.at == e.at })
		if again || !slices.Contains(tree.all(), e.at) {
			return "", false
		}
		defer func(old node) { *e.at = old }(*e.at)
		*e.at = *e.with
	}
	return tree.source(name), tree.wellFormed()
}

func deletions(n *node) []*node {
	if !n.typ.is(statement|definition) || n.String() == "" {
		return nil
	}
	return []*node{leaf(n.typ, "")}
}

func unusedDefinitions(n *node) []*node {
	if n.defines == "" {
		return nil
	}
	return deletions(n) // Those in use are refused without a run of the compiler.
}

// unwrappings replace a branch, loop or the like by a block that it controls.
func unwrappings(n *node) (blocks []*node) {
	if !n.typ.is(statement) || n.text[0] == "" {
		return nil
	}
	for _, child := range n.children {
		if child.typ.is(statement) {
			blocks = append(blocks, child)
		}
	}
	return blocks
}

// operands replace an expression by a part of it. That keeps it uniform, if it was.
func operands(n *node) (parts []*node) {
	for _, child := range n.children {
		switch {
		case !n.typ.is(value):
		case child.typ == n.typ:
			parts = append(parts, child)
		case child.typ.is(integer|boolean) && n.typ.is(integer|float):
			if cast := compose(n.typ, "(("+n.typ.name+")$)", child); len(cast.String()) < len(n.String()) {
				parts = append(parts, cast)
			}
		default:
			for _, grandchild := range child.children {
				if grandchild.typ == n.typ {
					parts = append(parts, grandchild)
				}
			}
		}
	}
	return parts
}

func constants(n *node) (simpler []*node) {
	for _, text := range n.typ.simplest {
		if text == n.String() {
			break
		}
		simpler = append(simpler, leaf(n.typ, text))
	}
	return simpler
}

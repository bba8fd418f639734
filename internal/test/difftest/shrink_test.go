package difftest

import (
	"strings"
	"testing"
)

func TestSeedsGiveOneWellFormedKernelEach(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(200) {
		tree := generate(seed)
		if source := tree.String(); seen[source] || source != generate(seed).String() || !tree.wellFormed() {
			t.Fatalf("seed %d is a repeat, varies or is ill-formed:\n%s", seed, source)
		}
		seen[tree.String()] = true
	}
}

func TestShrinkingKeepsOnlyWhatFails(t *testing.T) {
	for _, culprit := range []string{"E(sqrt)", "continue;", "BALLOT", "depth - 1"} {
		var tree *node
		for seed := uint64(0); tree == nil || !strings.Contains(tree.String(), culprit); seed++ {
			tree = generate(seed)
		}
		before := len(tree.String())
		err := shrink(tree, func(sources []string) (fails []bool, _ error) {
			for _, source := range sources {
				fails = append(fails, strings.Contains(source, culprit))
			}
			return fails, nil
		})
		if after := tree.String(); err != nil || !strings.Contains(after, culprit) || len(after) > 450 || !tree.wellFormed() {
			t.Errorf("%s: %d bytes shrank to this, with error %v:\n%s", culprit, before, err, after)
		}
	}
}

package difftest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	emutarget "github.com/doorbell/doorbell/internal/emu/target"
)

// Levels is how many optimization levels there are.
const Levels = 4

// Build is a way to compile for the GPU.
type Build struct {
	Target string
	Flags  []string
}

func (b Build) String() string { return "-mcpu=" + b.Target + " " + strings.Join(b.Flags, " ") }

// variation is something that some builds have: one of its choices, of which some may be empty.
type variation struct {
	targets string // prefixes of their names
	choices []string
}

const feature = "-Xclang -target-feature -Xclang "

var variations = []variation{
	{"gfx", []string{"-mcode-object-version=4", "-mcode-object-version=5", "-mcode-object-version=6"}},
	{"gfx", []string{"", "-munsafe-fp-atomics"}},
	{"gfx", []string{"", "", "-mllvm -amdgpu-atomic-optimizer-strategy=DPP"}},
	{"gfx1", []string{"", "-mwavefrontsize64"}},
	{"gfx10 gfx90a", []string{"", "", feature + "+enable-flat-scratch"}},
	{"gfx11 gfx12", []string{feature + "+real-true16", feature + "-real-true16"}},
	{"gfx9", []string{"", "-mllvm -amdgpu-kernarg-preload-count=3", "-mllvm -amdgpu-kernarg-preload-count=16"}},
}

// buildsFor returns builds of one batch for one target. They depend on nothing else, so a run with fewer targets or
// levels repeats a part of a run with more. Each target starts at another level.
func buildsFor(batch uint64, target string, levels int) []Build {
	index := uint64(slices.Index(emutarget.Names(), target))
	rng := rand.New(rand.NewPCG(batch, index))
	var builds []Build
	for _, step := range []uint64{0, 2, 1, 3}[:levels] {
		b := Build{Target: target, Flags: []string{fmt.Sprint("-O", (batch+index+step)%Levels)}}
		for _, v := range variations {
			choice := v.choices[rng.IntN(len(v.choices))]
			for prefix := range strings.FieldsSeq(v.targets) {
				if strings.HasPrefix(target, prefix) {
					b.Flags = append(b.Flags, strings.Fields(choice)...)
				}
			}
		}
		builds = append(builds, b)
	}
	return builds
}

package kernelc

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/symbol"
)

// This file tells the user of kernels that the source has, and the bundle or some of its targets lack.

func readable(name string) string { return image.Brief(symbol.Readable(name)) }

// groups merges messages that differ only in one item. It collects items under keys, in the order in which they come.
type groups struct {
	keys  []string
	items map[string][]string
}

func (g *groups) add(key, item string) {
	if g.items == nil {
		g.items = map[string][]string{}
	}
	if g.items[key] == nil {
		g.keys = append(g.keys, key)
	}
	if !slices.Contains(g.items[key], item) {
		g.items[key] = append(g.items[key], item)
	}
}

// lines puts each group's items into its key, in place of a NUL.
func (g *groups) lines() (lines []string) {
	for _, key := range g.keys {
		lines = append(lines, strings.Replace(key, "\x00", strings.Join(g.items[key], ", "), 1))
	}
	return lines
}

// reportMissing returns the messages for a bundle made of jobs.
func (c *compilation) reportMissing(jobs []*job, omitted []omission) []string {
	var g groups
	for _, o := range omitted {
		g.add(fmt.Sprintf("%s: warning: the code for \x00 lacks what the source adds for __CUDA_ARCH__ %d, which %s\n",
			c.source, o.arch, o.reason), o.target)
	}
	kernels := 0
	for _, j := range jobs {
		for _, k := range j.module.Kernels {
			if kernels++; k.Role != image.Normal {
				continue
			}
			if only := targetsWith(jobs, k.Name); only != "" {
				g.add(fmt.Sprintf("%s: note: only the code for %s has \x00\n", c.source, only), readable(k.Name))
			}
		}
	}
	lines := g.lines()
	if kernels == 0 {
		lines = append(lines, c.source+": warning: there are no kernels\n")
	}
	built := func(name string) bool {
		return slices.ContainsFunc(jobs, func(j *job) bool { return j.module.HasKernelNamed(name) })
	}
	for _, m := range kernelTemplate.FindAllStringSubmatch(withoutComments(c.inputs.texts[absolute(c.source)]), -1) {
		if !built(m[1]) {
			lines = append(lines, fmt.Sprintf("%s: warning: the template %s makes no kernel until it is instantiated, as in "+
				"\"template __global__ void %[2]s<...>(...);\"\n", c.source, m[1]))
		}
	}
	for _, name := range kernelsWithoutGlobal(jobs[0].own.text) {
		lines = append(lines, fmt.Sprintf("%s: warning: %s uses threadIdx or blockIdx, but is host code: it has no "+
			"__global__ or __device__\n", c.source, name))
	}
	for _, j := range jobs {
		for _, name := range slices.DeleteFunc(slices.Clone(j.cutLaunches), func(name string) bool { return !built(name) }) {
			lines = append(lines, fmt.Sprintf("%s: warning: host code that launches the template %s was left out, so an "+
				"instantiation may be missing; write \"template __global__ void %[2]s<...>(...);\" for it\n", c.source, name))
		}
	}
	return append(lines, c.reportSkipped(jobs, built)...)
}

// targetsWith lists the targets that have a kernel, unless all do.
func targetsWith(jobs []*job, kernel string) string {
	var targets []string
	for _, j := range jobs {
		if j.module.Kernel(kernel) != nil {
			targets = append(targets, j.target.String())
		}
	}
	if len(targets) == len(jobs) {
		return ""
	}
	return strings.Join(targets, ", ")
}

var (
	commentOrString = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)|"(?:\\.|[^"\\\n])*"`)
	kernelTemplate  = regexp.MustCompile(`\btemplate\s*<[^;{}]*\b__global__\b[^;{}]*?\b([A-Za-z]\w*)\s*\([^;{}]*\{`)
)

// withoutComments keeps the numbers of lines.
func withoutComments(text []byte) string {
	return commentOrString.ReplaceAllStringFunc(strings.TrimPrefix(string(text), "\ufeff"), func(s string) string {
		if s[0] == '"' {
			return s
		}
		return " " + strings.Repeat("\n", strings.Count(s, "\n"))
	})
}

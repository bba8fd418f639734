package kernelc

import (
	"context"
	"regexp"
	"slices"
	"sync"

	"github.com/doorbell/doorbell/internal/image"
)

// One code object for a generic target runs on a whole family of processors, which keeps the default bundle small.
// But it has only what they all have, and a source cannot tell which of them it is on. So a processor gets code of its
// own where the generic code would fail it:
//
//   - the source does not compile for the generic target, as when it has gfx942's 8-bit floats;
//   - the source reads differently for the processor, as under #ifdef __gfx1201__;
//   - the generic code spills registers that the processor has room for.

var (
	// Everything that the preprocessor can find out about a processor, beyond its family.
	processorQuery   = regexp.MustCompile(`__gfx|__amdgcn_|__has_builtin`)
	unknownProcessor = regexp.MustCompile(`unsupported HIP gpu architecture`)
)

// A member is a processor of a generic target.
type member struct {
	result // without jobs or an error, until it is compiled
	id     string
	needed bool // the generic code is not what the source has for it
}

func (m *member) compile(ctx context.Context, c *compilation) {
	if m.jobs == nil && m.err == nil {
		m.result = c.compileFor(ctx, m.target, m.id)
	}
}

// cover returns the results that go into the bundle for a generic target: its own, those of members, or both. Code must
// share its interface with the accepted jobs.
func (c *compilation) cover(ctx context.Context, generic result, accepted []*job) []result {
	suits := func(r result) bool { return r.err == nil && c.checkCompatible(accepted, r.jobs) == nil }
	var members []*member
	for _, name := range generic.target.Processors() {
		members = append(members, &member{result: result{target: image.Target{Processor: name}}, id: name})
	}
	each := func(f func(m *member)) {
		var running sync.WaitGroup
		for _, m := range members {
			running.Go(func() { f(m) })
		}
		running.Wait()
		members = slices.DeleteFunc(members, func(m *member) bool {
			return m.err != nil && unknownProcessor.MatchString(m.err.Error())
		})
	}

	if suits(generic) {
		each(func(m *member) { m.compare(ctx, generic.jobs[0]) })
		// A device would take the generic code in place of its own, so that must go if a member's own is unfit.
		if !slices.ContainsFunc(members, func(m *member) bool { return m.needed && !suits(m.result) }) {
			var results []result
			for _, m := range members {
				if m.needed || m.jobs != nil && suits(m.result) && m.jobs[0].spills() < generic.jobs[0].spills() {
					results = append(results, m.result)
				}
			}
			if len(results) < len(members) {
				results = append(results, generic)
			}
			return results
		}
	}
	each(func(m *member) { m.compile(ctx, c) })
	if !suits(generic) && !slices.ContainsFunc(members, func(m *member) bool { return suits(m.result) }) {
		return []result{generic} // so that the warning names the family
	}
	results := make([]result, len(members))
	for i, m := range members {
		results[i] = m.result
	}
	return results
}

// compare finds whether the member needs code of its own, and compiles that if it does or might gain by it.
func (m *member) compare(ctx context.Context, generic *job) {
	if generic.mentions(processorQuery.MatchString) {
		// Which __CUDA_ARCH__ a source gets depends on what compiles, so then preprocessing does not settle its text.
		own := generic.newJob(m.target, m.id)
		if generic.comparesArchitecture() || own.preprocess(ctx) != nil || own.own.text != generic.own.text {
			m.compile(ctx, generic.compilation)
			m.needed = m.err != nil || m.jobs[0].own.text != generic.own.text
		}
	}
	if generic.spills() > 0 && m.target.VectorFileSize() > generic.target.VectorFileSize() {
		m.compile(ctx, generic.compilation)
	}
}

// spills counts the vector registers that the job's kernels keep in scratch memory.
func (j *job) spills() (count int) {
	for _, k := range j.module.Kernels {
		count += k.SpilledVGPRs
	}
	return count
}

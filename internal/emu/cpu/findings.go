package cpu

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/waits"
)

// finding is something wrong with an instruction, after which the kernel goes on.
type finding struct {
	pc        uint64
	strayLoad bool // rather than a missing wait
}

// isFirst records a finding, and reports whether it is new in this dispatch.
func (r *run) isFirst(f finding) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.findings[f] {
		return false
	}
	if r.findings == nil {
		r.findings = map[finding]bool{}
	}
	r.findings[f] = true
	return true
}

// noteStrayLoad counts an out-of-bounds load that was let pass, and reports the first from each instruction.
func (w *worker) noteStrayLoad(s wave.StrayLoad) {
	w.strayLoads++
	if r := w.run; w.gpu.config.CheckStrayLoads && r.isFirst(finding{pc: s.PC(), strayLoad: true}) {
		r.Client.StrayLoad(w.locate(s.Fault()))
	}
}

// StrayLoads returns how many loads of work-items have strayed, up to the latest time slice. See Config.StrayLoads.
func (g *GPU) StrayLoads() uint64 { return g.strayLoads.Load() }

// keepSteps keeps what the scoreboards need to know about the instructions that a program shows them.
func (c *Code) keepSteps(a *waits.Analysis) {
	for pc, s := range a.Steps() {
		if a.Instrumented(pc) {
			c.steps.Store(pc, s)
		}
	}
}

func (w *worker) stepAt(pc uint64) *waits.Step {
	for _, c := range w.codes {
		if entry, ok := c.steps.Load(pc); ok {
			s, _ := entry.(*waits.Step)
			return s
		}
	}
	return nil
}

// observe serves ir.Observe. What is not a known step, such as the start of a program, clears the wave's scoreboard.
func (w *worker) observe(pc, exec uint64) {
	g, r := w.group, w.run
	for len(w.scoreboards) < len(g.Waves) {
		w.scoreboards = append(w.scoreboards, waits.Scoreboard{})
	}
	board, step := &w.scoreboards[g.Current.Index], w.stepAt(pc)
	if step == nil {
		board.Clear()
		return
	}
	use, found := board.Execute(step, exec)
	if !found || r.Client == nil || !r.isFirst(finding{pc: pc}) {
		return
	}
	r.Client.MissingWait(device.MissingWait{Finding: use, Group: g.ID(), WorkItem: g.WorkItem(use.Lane)})
}

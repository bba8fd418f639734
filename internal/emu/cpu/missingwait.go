package cpu

import (
	"github.com/doorbell/doorbell/internal/emu/device"
	"github.com/doorbell/doorbell/internal/emu/waits"
)

// keepSteps keeps what the scoreboards need to know about the instructions that a program shows them.
func (c *Code) keepSteps(a *waits.Analysis) {
	for pc, s := range a.Steps() {
		if a.Shows(pc) {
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
	if !found || r.Client == nil || !r.isFirst(finding{missingWait, pc}) {
		return
	}
	r.Client.MissingWait(device.MissingWait{Finding: use, Group: g.ID(), WorkItem: g.WorkItem(use.Lane)})
}

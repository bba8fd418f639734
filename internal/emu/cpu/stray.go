package cpu

import "github.com/doorbell/doorbell/internal/emu/cpu/wave"

// noteStrayLoad counts a load outside memory, and tells the dispatch of the first from each instruction.
func (w *worker) noteStrayLoad(s wave.StrayLoad) {
	w.strayLoads++
	if r := w.run; w.gpu.checkStrayLoads && r.isFirst(finding{strayLoad, s.PC()}) {
		r.Client.StrayLoad(w.locate(s.Fault()))
	}
}

// StrayLoads returns how many loads of work-items have strayed, up to the latest time slice. See Config.StrayLoads.
func (g *GPU) StrayLoads() uint64 { return g.strayLoads.Load() }

// Package waitstest runs the analysis of waits over whole code objects, for tests.
package waitstest

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/emu/waits"
	"github.com/doorbell/doorbell/internal/image"
)

// Result is what was analysed, and what was found.
type Result struct {
	Functions, Instructions int
	Suspects                []string
}

func (r Result) String() string {
	return fmt.Sprintf("%d suspects among %d instructions of %d functions", len(r.Suspects), r.Instructions, r.Functions)
}

// Decoder returns the one for a code object.
func Decoder(m *image.Module) isa.Decoder {
	p := target.Running(m.Target)
	if len(m.Kernels) == 0 {
		return p.Decoder(p.WaveSize)
	}
	return p.Decoder(m.Kernels[0].WaveSize)
}

// Add analyses every function of a code object.
func (r *Result) Add(m *image.Module) error {
	functions, err := m.Functions()
	for _, f := range functions {
		a := waits.Analysis{Decoder: Decoder(m), Base: f.Addr, Code: f.Code}
		a.Enter(f.Addr)
		r.Functions++
		for pc, s := range a.Steps() {
			if pc%4 == waits.SharedPart {
				continue
			}
			if r.Instructions++; s.Suspect() {
				r.Suspects = append(r.Suspects, fmt.Sprintf("%s+%#x for %v: %v", f.Name, s.PC-f.Addr, m.Target, s))
			}
		}
	}
	return err
}

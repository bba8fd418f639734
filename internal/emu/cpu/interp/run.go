package interp

import (
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// action is what a step without an evaluator does.
type action uint8

const (
	operate action = iota // the step's op
	goTo
	skipUnless
	jump
	end
	trap
)

// frame is where a wave is and what it has computed.
type frame struct {
	program *program
	values  []uint64
}

func (f *frame) at(s slot) []uint64 {
	if s < 0 {
		return f.program.constants[^s:]
	}
	return f.values[s:]
}

type executor struct {
	group   *wave.Group
	frames  []frame // by wave
	request wave.Request

	data     [ir.MaxLanes * 16]byte
	expected [ir.MaxLanes * 8]byte

	tile       []uint32 // of matrix products
	subroutine frame
}

// NewExecutor returns an interpreter for the waves of g.
func (Engine) NewExecutor(g *wave.Group) wave.Executor { return &executor{group: g} }

func (e *executor) Enter(w *wave.Wave, p wave.Program) {
	for int(w.Index) >= len(e.frames) {
		e.frames = append(e.frames, frame{})
	}
	f := &e.frames[w.Index]
	f.program, _ = p.(*program)
	f.values = w.Reserve(8 * f.program.frameSize)
	w.Resume, w.Restart = 0, 0
}

func (*executor) ForgetMemory() {}

func (e *executor) ForgetPrograms() {
	for i := range e.frames {
		e.frames[i].program = nil
	}
}

func (e *executor) Run() (wave.Stop, error) {
	g := e.group
	for {
		for g.Live > 0 {
			if g.Current.Phase != wave.Ended {
				stop, err := e.runWave(g.Current)
				if stop == yielded {
					g.Yield()
					continue
				}
				if stop != wave.Finished || err != nil {
					return stop, err
				}
			}
			g.Current = g.Current.Next
		}
		if g.Params[ir.GroupX] >= g.LastX || g.Budget < 0 {
			return wave.Finished, nil
		}
		g.Params[ir.GroupX]++
		g.Start()
	}
}

// yielded is a stop that Run deals with itself.
const yielded = wave.Jumped + 1

// runWave returns Finished when it is the next wave's turn.
func (e *executor) runWave(w *wave.Wave) (wave.Stop, error) {
	g, f := e.group, &e.frames[w.Index]
	steps := f.program.steps
	for next := int(w.Resume); ; {
		s := &steps[next]
		next++
		if s.evaluate != nil {
			a := f.at(s.a)
			b, c := a, a
			if len(s.args) > 1 {
				if b = f.at(s.b); len(s.args) > 2 {
					c = f.at(s.c)
				}
			}
			s.evaluate(f.values[s.d:][:s.n], a, b, c)
			continue
		}
		switch s.action {
		case operate:
			if s.op == ir.Barrier || s.op == ir.Await {
				if w.Phase++; w.Phase > g.Complete {
					w.Resume = uint64(next)
					return wave.Finished, nil
				}
			} else if s.op == ir.Yield {
				w.Resume = uint64(next)
				return yielded, nil
			} else if err := operations[s.op](e, f, s); err != nil {
				return 0, err
			}
		case skipUnless:
			if f.at(s.a)[0] == 0 {
				next = s.target
			}
		case goTo:
			next = s.target
			if g.Budget -= int64(s.n); s.n > 0 && g.Budget < 0 {
				w.Resume = uint64(next)
				return wave.Paused, nil
			}
		case jump:
			g.Budget -= int64(s.n)
			w.Target = f.at(s.a)[0]
			return wave.Jumped, nil
		case end:
			g.Budget -= int64(s.n)
			g.Live--
			w.Phase = wave.Ended
			return wave.Finished, nil
		case trap:
			return 0, new(f.program.traps[s.target])
		}
	}
}

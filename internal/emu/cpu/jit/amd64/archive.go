package amd64

import (
	"encoding/gob"
	"fmt"

	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/ir"
)

// savedProgram is a program with its fields exported, for package gob.
type savedProgram struct {
	Code                 []byte
	FrameSize, TileFrame int
	Sites                []savedSite
	Values               []goValue
	Traps                []wave.Fault
	Shifted              bool
}

type savedSite struct {
	Kind                                 indexKind
	Op                                   ir.Op
	Space                                ir.Space
	Atomic                               ir.AtomicOp
	Signed, Returns, Watched             bool
	Scale, Step                          int32
	Size, Column, FirstLane, Lanes, Span int
	Accesses                             []ir.Access // of the members, if it has any
	Members, Offsets, Steps              []int32
}

func (e engine) Extensions() string { return fmt.Sprint("VNNI ", e.target.hasVNNI) }

func (engine) Save(to *gob.Encoder, compiled wave.Program) error {
	p, _ := compiled.(*program)
	saved := savedProgram{p.code, p.frameSize, p.tileFrame, make([]savedSite, len(p.sites)), p.values, p.traps, p.shifted}
	for i, s := range p.sites {
		d := &saved.Sites[i]
		*d = savedSite{
			Kind: s.kind, Op: s.op, Space: s.space, Atomic: s.atomic, Signed: s.signed, Returns: s.returns,
			Watched: s.watched, Scale: s.scale, Step: s.step, Size: s.size, Column: s.column, FirstLane: s.firstLane,
			Lanes: s.lanes, Span: s.span,
		}
		if s.patternSite == nil {
			d.Accesses = []ir.Access{*s.access}
			continue
		}
		d.Offsets, d.Steps = s.offsets, s.steps
		for _, m := range s.members {
			d.Accesses, d.Members = append(d.Accesses, *m.access), append(d.Members, m.offset)
		}
	}
	return to.Encode(saved)
}

func (engine) Load(from *gob.Decoder, moved uint64) (wave.Program, error) {
	var saved savedProgram
	if err := from.Decode(&saved); err != nil {
		return nil, err
	}
	p := &program{
		frameSize: saved.FrameSize, tileFrame: saved.TileFrame, values: saved.Values, traps: saved.Traps,
		shifted: saved.Shifted,
	}
	accesses := map[ir.Access]*ir.Access{} // The race detector knows the parts of an access by their common pointer.
	for _, s := range saved.Sites {
		for i := range s.Accesses {
			s.Accesses[i].PC += moved
		}
		if accesses[s.Accesses[0]] == nil {
			accesses[s.Accesses[0]] = &s.Accesses[0]
		}
		p.sites = append(p.sites, s.restored(accesses[s.Accesses[0]]))
	}
	for i := range p.values {
		p.values[i].findEvaluator()
	}
	for i := range p.traps {
		p.traps[i].PC += moved
	}
	var err error
	if p.code, err = install(saved.Code); err != nil {
		return nil, err
	}
	return p, nil
}

func (s *savedSite) restored(access *ir.Access) site {
	d := site{
		routineKey: routineKey{
			indexing{s.Kind, s.Signed, s.Scale, s.Step}, s.Op, s.Space, s.Atomic, s.Returns, s.Watched, s.Size, s.Column,
		},
		access: access, firstLane: s.FirstLane, lanes: s.Lanes, span: s.Span,
	}
	if s.Members != nil {
		d.patternSite = &patternSite{offsets: s.Offsets, steps: s.Steps}
		for i, offset := range s.Members {
			d.members = append(d.members, siteMember{&s.Accesses[i], offset})
		}
	}
	return d
}

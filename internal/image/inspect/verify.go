package inspect

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/doorbell/doorbell/internal/emu/isa"
	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/image"
)

// Verification is the verdict on a file's code, for each target that the software GPU has.
type Verification struct {
	Targets []*Verdict `json:"targets"`
}

// Verdict is what was checked for one target, and what was refused.
type Verdict struct {
	Target       string    `json:"target"`
	Images       int       `json:"images"`
	Kernels      int       `json:"kernels"`
	Functions    int       `json:"functions"` // kernels included
	Instructions int       `json:"instructions"`
	Refused      []Refusal `json:"refused"`
}

// Refusal is an instruction that cannot be executed, as often as it occurs in one function.
type Refusal struct {
	Instruction string `json:"instruction"` // the mnemonic, or the first word if there is none
	Function    string `json:"function"`    // demangled
	Origin      string `json:"origin,omitempty"`
	Address     uint64 `json:"address"` // of the first, as a disassembler shows it
	Count       int    `json:"count"`
	Detail      string `json:"detail,omitempty"` // the first in full, or what is wrong with its encoding
}

// Verify checks every instruction of every function for the software GPU's targets. It returns an error, together
// with what it found, if one cannot be executed, if some code cannot be read, or if there is nothing to check.
func (f File) Verify() (*Verification, error) {
	v := &Verification{Targets: []*Verdict{}}
	supported := func(t image.Target) bool { return target.Running(t) != nil }
	if f.Target != (image.Target{}) && !supported(f.Target) {
		return v, fmt.Errorf("the software GPU cannot be a %v", f.Target)
	}
	left := budgetFor(f.Size)
	err := f.each(supported, "nothing that the software GPU runs", func(m *image.Module, origin string) error {
		return v.verdictFor(m.Target.String()).check(m, origin, left)
	})
	refused := 0
	for _, verdict := range v.Targets {
		refused += verdict.refusedCount()
	}
	if refused > 0 {
		err = errors.Join(fmt.Errorf("the software GPU cannot execute %s", count(refused, "instruction")), err)
	}
	return v, err
}

func (v *Verification) verdictFor(target string) *Verdict {
	i := slices.IndexFunc(v.Targets, func(verdict *Verdict) bool { return verdict.Target == target })
	if i < 0 {
		i, v.Targets = len(v.Targets), append(v.Targets, &Verdict{Target: target, Refused: []Refusal{}})
	}
	return v.Targets[i]
}

func (v *Verdict) refusedCount() (n int) {
	for _, r := range v.Refused {
		n += r.Count
	}
	return n
}

func (v *Verdict) check(m *image.Module, origin string, left *budget) error {
	functions, err := m.Functions()
	if err != nil {
		return err
	}
	v.Images++
	v.Kernels += len(m.Kernels)
	// A function that is no kernel runs in the waves of its callers, and compilers do not mix sizes in one object.
	waveSizes, usual := map[uint64]int{}, 0
	for _, k := range m.Kernels {
		waveSizes[k.CodeAddr], usual = k.WaveSize, k.WaveSize
	}
	processor := target.Running(m.Target)
	for _, function := range functions {
		v.checkFunction(processor.Decoder(cmp.Or(waveSizes[function.Addr], usual)), function, origin, left)
	}
	return left.err()
}

func (v *Verdict) checkFunction(decoder isa.Decoder, function image.Function, origin string, left *budget) {
	var in isa.Inst
	var name string
	refusals, before := map[string]int{}, v.Instructions // indexes of v.Refused, by instruction
	for offset := 0; offset+4 <= len(function.Code) && left.err() == nil; offset += int(in.Size) {
		word := binary.LittleEndian.Uint32(function.Code[offset:])
		err := decoder.Decode(&in, function.Code[offset:])
		if function.Padded && (word == 0 || in.Op == isa.SCodeEnd || in.Op == isa.SNop) {
			continue
		}
		v.Instructions++
		if err == nil && lift.CanExecute(&in) {
			continue
		}
		instruction := decoder.Family.Mnemonic(in.Op)
		if in.Op == isa.Invalid {
			instruction = fmt.Sprintf(".long %#08x", word)
		}
		if _, seen := refusals[instruction]; !seen {
			if name == "" {
				name = cmp.Or(left.names.Readable(function.Name), "(no symbol)")
			}
			left.spend(name, origin)
			refusals[instruction] = len(v.Refused)
			v.Refused = append(v.Refused, Refusal{
				Instruction: instruction, Function: name, Origin: origin, Address: function.Addr + uint64(offset),
				Detail: detail(&in, instruction, err),
			})
		}
		v.Refused[refusals[instruction]].Count++
	}
	if v.Instructions > before {
		v.Functions++
	}
}

// detail tells apart the forms of an operation that is refused only in some.
func detail(in *isa.Inst, mnemonic string, decodeErr error) string {
	if decodeErr != nil {
		return decodeErr.Error()
	}
	if text := in.String(); text != mnemonic {
		return text
	}
	return ""
}

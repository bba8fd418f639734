package capi

import (
	"math"
	"strings"

	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

const isaPrefix = "amdgcn-amd-amdhsa--"

// isa is an instruction set. There is one for each target that has been named, so handles can be compared.
type isa struct {
	identity
	target     image.Target
	wavefront  *wavefront
	attributes attributes[*isa]
}

func (*isa) invalid(handle) hsa.Status { return hsa.StatusInvalidISA }

type wavefront struct {
	identity
	size uint32
}

func (*wavefront) invalid(handle) hsa.Status { return hsa.StatusInvalidWavefront }

var wavefrontAttributes = attributes[*wavefront]{
	{0, "HSA_WAVEFRONT_INFO_SIZE", func(w *wavefront) any { return w.size }},
}

// isaOf returns the instruction set of a target. If it is new, it gets the limits in info.
func (s *system) isaOf(target image.Target, info hsa.AgentInfo) *isa {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.isas[target]; known != nil {
		return known
	}
	// The length counts the NUL, as in ROCr: clients size their buffers by it.
	name := terminated(isaPrefix + target.String())
	nearOnly := [3]bool{roundNear: true}
	waves := &wavefront{s.newIdentity(), uint32(info.WaveSize)}
	s.isas[target] = register(s, &isa{s.newIdentity(), target, register(s, waves), attributes[*isa]{
		{0, "HSA_ISA_INFO_NAME_LENGTH", uint32(len(name))},
		{1, "HSA_ISA_INFO_NAME", name},
		{2, "HSA_ISA_INFO_CALL_CONVENTION_COUNT", uint32(1)},
		{3, "HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONT_SIZE", uint32(info.WaveSize)},
		{4, "HSA_ISA_INFO_CALL_CONVENTION_INFO_WAVEFRONTS_PER_COMPUTE_UNIT", uint32(info.WavesPerUnit)},
		{5, "HSA_ISA_INFO_MACHINE_MODELS", [2]bool{machineLarge: true}},
		{6, "HSA_ISA_INFO_PROFILES", [2]bool{profileBase: true}},
		{7, "HSA_ISA_INFO_DEFAULT_FLOAT_ROUNDING_MODES", nearOnly},
		{8, "HSA_ISA_INFO_BASE_PROFILE_DEFAULT_FLOAT_ROUNDING_MODES", nearOnly},
		{9, "HSA_ISA_INFO_FAST_F16_OPERATION", true},
		{12, "HSA_ISA_INFO_WORKGROUP_MAX_DIM", groupDims(&info)},
		{13, "HSA_ISA_INFO_WORKGROUP_MAX_SIZE", uint32(info.MaxGroupSize)},
		{14, "HSA_ISA_INFO_GRID_MAX_DIM", info.MaxGridDim},
		{16, "HSA_ISA_INFO_GRID_MAX_SIZE", uint64(math.MaxUint64)},
		{17, "HSA_ISA_INFO_FBARRIER_MAX_SIZE", uint32(fbarriers)},
	}})
	return s.isas[target]
}

// anyISA is isaOf for a target that no agent need have. AMD's GPUs share their limits, but for the size of a wave.
func (s *system) anyISA(target image.Target) *isa {
	info := s.runtime.Agents()[1].Info()
	info.WaveSize = 64
	if strings.HasPrefix(target.Processor, "gfx1") {
		info.WaveSize = 32
	}
	return s.isaOf(target, info)
}

func (s *system) isaFromName(name text, result *handle) hsa.Status {
	target, err := image.ParseTarget(name.String())
	if err != nil || !target.IsAMD() || !strings.Contains(name.String(), "-amd-amdhsa-") {
		return hsa.StatusInvalidISAName
	}
	*result = s.anyISA(target).handle
	return success
}

func (s *system) agentIterateISAs(a *agent, f callback, data userData) hsa.Status {
	if a.isa == nil {
		return success
	}
	isas := []*isa{a.isa}
	if generic, ok := a.isa.target.Generic(); ok && needsGenericISA() {
		isas = append(isas, s.anyISA(generic))
	}
	return iterate(s, isas, f, data)
}

func (i *isa) answer(attribute uint32, value address) hsa.Status {
	return i.attributes.answer(i, attribute, value)
}

func (*system) isaGetInfo(i *isa, attribute, callConvention uint32, value address) hsa.Status {
	if callConvention != 0 {
		return hsa.StatusInvalidIndex
	}
	return i.answer(attribute, value)
}

// The values of hsa_fp_type_t, hsa_flush_mode_t and hsa_round_method_t.
const (
	half, single, double = 1, 2, 4
	flushToZero, noFlush = 1, 2
	roundOnce            = 1
)

func (*system) isaGetRoundMethod(_ *isa, kind, flush uint32, method *uint32) hsa.Status {
	if kind != half && kind != single && kind != double || flush != flushToZero && flush != noFlush {
		return badArgument
	}
	*method = roundOnce
	return success
}

func (s *system) isaIterateWavefronts(i *isa, f callback, data userData) hsa.Status {
	return iterate(s, []*wavefront{i.wavefront}, f, data)
}

func (*system) isaCompatible(code, agent *isa, result *bool) hsa.Status {
	*result = image.Entry{Format: image.CodeObject, Target: code.target}.RunsOn(agent.target)
	return success
}

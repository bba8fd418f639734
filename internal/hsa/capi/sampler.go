package capi

import (
	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/hsa"
)

type sampler struct{ described }

func (*sampler) invalid(handle) hsa.Status { return badArgument }

// samplerRequest is hsa_ext_sampler_descriptor_t.
type samplerRequest struct{ Normalized, Linear, Mode uint32 }

// samplerRequest2 is hsa_ext_sampler_descriptor_v2_t, which has a mode for each axis.
type samplerRequest2 struct {
	Normalized, Linear uint32
	Modes              [3]uint32
}

// addressModes are by hsa_ext_sampler_addressing_mode_t, whose first value leaves the choice open.
var addressModes = [...]texture.AddressMode{
	texture.Repeat, texture.ClampToEdge, texture.ClampToBorder, texture.Repeat, texture.Repeat + texture.Mirrored,
}

func (s *system) samplerCreate(a *agent, r *samplerRequest, to *handle) hsa.Status {
	return s.samplerCreate2(a, &samplerRequest2{r.Normalized, r.Linear, [3]uint32{r.Mode, r.Mode, r.Mode}}, to)
}

func (s *system) samplerCreate2(a *agent, r *samplerRequest2, to *handle) hsa.Status {
	*to = 0
	wanted := texture.Sampler{Unnormalized: r.Normalized == 0, Linear: r.Linear == 1}
	for axis, mode := range r.Modes {
		if mode >= uint32(len(addressModes)) || r.Normalized > 1 || r.Linear > 1 {
			return badArgument
		}
		wanted.Modes[axis] = addressModes[mode]
	}
	if a.images == nil {
		return badSampler
	}
	words := a.images.DescribeSampler(wanted)
	d, status := s.newDescribed("sampler descriptor", append(words[:], 0, 0, 0, 0)) // HIP copies eight
	if status == success {
		*to = register(s, &sampler{d}).handle
	}
	return status
}

func (s *system) samplerDestroy(_ *agent, o *sampler) hsa.Status {
	return s.destroyDescribed(o, o.descriptor)
}

package capi

import (
	"cmp"
	"math/bits"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// imageTable is the functions of the image extension, in order. Version 1.0 has the first ten.
var imageTable = []string{
	"hsa_ext_image_get_capability", "hsa_ext_image_data_get_info", "hsa_ext_image_create", "hsa_ext_image_destroy",
	"hsa_ext_image_copy", "hsa_ext_image_import", "hsa_ext_image_export", "hsa_ext_image_clear",
	"hsa_ext_sampler_create", "hsa_ext_sampler_destroy",
	"hsa_ext_image_get_capability_with_layout", "hsa_ext_image_data_get_info_with_layout",
	"hsa_ext_image_create_with_layout", "hsa_ext_sampler_create_v2",
}

const firstImageTableLength = 10

// The statuses of the extension.
const (
	badImageFormat hsa.Status = 0x3000 + iota
	badImageSize
	badImagePitch
	badSampler
)

// described is an object whose handle is the address of its descriptor, which kernels read and HIP copies.
type described struct {
	identity
	descriptor *soft.Descriptor
}

func (s *system) newDescribed(label string, words []uint32) (described, hsa.Status) {
	d, err := s.runtime.NewDescriptor(label, words)
	if err != nil {
		return described{}, hsa.StatusOf(err)
	}
	return described{identity{handle(d.Addr())}, d}, success
}

func (s *system) destroyDescribed(o object, d *soft.Descriptor) hsa.Status {
	status := s.objects.remove(o)
	if status == success {
		d.Destroy()
	}
	return status
}

// imageView is an hsa_ext_image_t. It does not own its texels.
type imageView struct {
	described
	texture.Image
	format imageFormat
}

func (*imageView) invalid(handle) hsa.Status { return badArgument }

// imageRequest is hsa_ext_image_descriptor_t.
type imageRequest struct {
	Geometry                     uint32
	_                            uint32
	Width, Height, Depth, Layers uint64
	Format                       imageFormat
}

// mipmapRequest is hsa_ext_image_descriptor_v2_t.
type mipmapRequest struct {
	imageRequest
	Levels uint64
}

// pitches are those that a program asks for, or zeros for the least.
type pitches struct{ row, slice uint64 }

// layOut checks a request, and returns its image without an address.
func (s *system) layOut(a *agent, r mipmapRequest, access uint32, asked pitches) (m texture.Image, _ hsa.Status) {
	var capabilities uint32
	if access < readOnly || access > readWrite || s.imageCapability(a, r.Geometry, &r.Format, &capabilities) != success {
		return m, badArgument
	}
	if capabilities == 0 {
		return m, badImageFormat
	}
	g := geometries[r.Geometry]
	m = texture.Image{Type: g.shape, Format: r.Format.name(), Swizzle: channelOrders[r.Format.Order].swizzle}
	count, unused := r.Layers, r.Depth
	if g.shape == texture.Volume {
		count, unused = unused, count
	}
	for axis, n := range [...]uint64{r.Width, r.Height, count} {
		if n > uint64(g.most[axis]) || unused > 1 || r.Width == 0 {
			return m, badImageSize
		}
		m.Size[axis] = max(uint32(n), 1)
	}
	if r.Levels > 1 {
		if g.shape == texture.Buffer || r.Levels > uint64(bits.Len64(max(r.Width, r.Height, r.Depth))) {
			return m, badImageSize
		}
		m.MaxLevel, m.LastLevel = uint32(r.Levels-1), uint32(r.Levels-1)
	}
	if m.Pitch = a.images.LeastPitch(&m); g.shape == texture.Buffer {
		return m, success
	}
	m.Pitch = cmp.Or(asked.row, m.Pitch)
	if !a.images.HoldsPitch(&m) || asked.slice != 0 && asked.slice != m.SlicePitch() {
		return m, badImagePitch
	}
	return m, success
}

// imageDataInfo is hsa_ext_image_data_info_t.
type imageDataInfo struct{ Size, Alignment uint64 }

func alignmentOf(m *texture.Image) uint64 {
	if m.Type == texture.Buffer {
		return m.TexelSize()
	}
	return texture.Alignment
}

func (s *system) measureImage(a *agent, r mipmapRequest, access uint32, p pitches, info *imageDataInfo) hsa.Status {
	*info = imageDataInfo{}
	m, status := s.layOut(a, r, access, p)
	if status == success {
		*info = imageDataInfo{m.SlicePitch() * uint64(m.Size[2]), alignmentOf(&m)}
	}
	return status
}

func (s *system) imageDataInfo(a *agent, r *imageRequest, access uint32, info *imageDataInfo) hsa.Status {
	return s.measureImage(a, mipmapRequest{imageRequest: *r}, access, pitches{}, info)
}

func (s *system) mipmapDataInfo(a *agent, r *mipmapRequest, access uint32, info *imageDataInfo) hsa.Status {
	return s.measureImage(a, *r, access, pitches{}, info)
}

func (s *system) imageDataInfoWithLayout(
	a *agent, r *imageRequest, access, layout uint32, row, slice uint64, info *imageDataInfo,
) hsa.Status {
	if layout != linearLayout {
		return badArgument
	}
	return s.measureImage(a, mipmapRequest{imageRequest: *r}, access, pitches{row, slice}, info)
}

// createImage does not ask whether the texels are allocated. ROCr does not either, and each access is checked.
func (s *system) createImage(a *agent, r mipmapRequest, data address, access uint32, p pitches, to *handle) hsa.Status {
	const addressBits = 48
	*to = 0
	m, status := s.layOut(a, r, access, p)
	if status != success {
		return status
	}
	if m.Address = uint64(data); m.Address%alignmentOf(&m) != 0 || m.Address>>addressBits != 0 {
		return badArgument
	}
	return s.newImageView(a, m, r.Format, to)
}

// newImageView follows the hardware's descriptor with what ROCm's device library answers queries from.
func (s *system) newImageView(a *agent, m texture.Image, f imageFormat, to *handle) hsa.Status {
	words := a.images.Describe(&m)
	_, size := m.View()
	d, status := s.newDescribed("image descriptor", append(words[:], f.Type, f.Order, size[0], 0))
	if status == success {
		*to = register(s, &imageView{d, m, f}).handle
	}
	return status
}

func (s *system) imageCreate(a *agent, r *imageRequest, data address, access uint32, to *handle) hsa.Status {
	return s.createImage(a, mipmapRequest{imageRequest: *r}, data, access, pitches{}, to)
}

func (s *system) mipmapCreate(a *agent, r *mipmapRequest, data address, access uint32, to *handle) hsa.Status {
	return s.createImage(a, *r, data, access, pitches{}, to)
}

func (s *system) imageCreateWithLayout(
	a *agent, r *imageRequest, data address, access, layout uint32, row, slice uint64, to *handle,
) hsa.Status {
	if layout != linearLayout {
		return badArgument
	}
	return s.createImage(a, mipmapRequest{imageRequest: *r}, data, access, pitches{row, slice}, to)
}

// foreignImage is hsa_amd_image_descriptor_t: the descriptor that another driver has made for an image.
type foreignImage struct {
	Version, Device uint32
	Words           [8]uint32
}

// mipmapAdopt takes the pitch of a foreign image, which must be linear and have one level.
func (s *system) mipmapAdopt(
	a *agent, r *mipmapRequest, from *foreignImage, data address, access uint32, to *handle,
) hsa.Status {
	const vendor = 0x1002
	*to = 0
	m, status := s.layOut(a, *r, access, pitches{})
	words := from.Words[:]
	switch {
	case status != success:
		return status
	case from.Version != 1 || from.Device != vendor<<16|a.chipID || r.Levels > 1,
		m.Type != texture.Buffer && !a.images.IsPlain(words):
		return badImageFormat
	default:
		return s.createImage(a, *r, data, access, pitches{row: a.images.PitchIn(words, &m)}, to)
	}
}

func (s *system) imageAdopt(
	a *agent, r *imageRequest, from *foreignImage, data address, access uint32, to *handle,
) hsa.Status {
	return s.mipmapAdopt(a, &mipmapRequest{imageRequest: *r}, from, data, access, to)
}

// mipmapLevel makes an image of one level. A request may give it another format of the same size.
func (s *system) mipmapLevel(a *agent, of *handle, level uint32, r optional[mipmapRequest], to *handle) hsa.Status {
	*to = 0
	whole, ok := s.objects.find(*of).(*imageView)
	switch {
	case a.images == nil:
		return hsa.StatusInvalidAgent
	case !ok || level > whole.LastLevel-whole.FirstLevel:
		return badArgument
	}
	m, f := whole.Image, whole.format
	if m.FirstLevel += level; r != 0 {
		if f = mem.At[mipmapRequest](uint64(r)).Format; !f.valid() {
			return badArgument
		}
		m.Format, m.Swizzle = f.name(), channelOrders[f.Order].swizzle
		if !a.images.HasFormat(m.Format, m.Type) || m.TexelSize() != whole.TexelSize() {
			return badImageFormat
		}
	}
	m.LastLevel = m.FirstLevel
	return s.newImageView(a, m, f, to)
}

func (s *system) imageDestroy(_ *agent, v *imageView) hsa.Status {
	return s.destroyDescribed(v, v.descriptor)
}

package capi

import (
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/emu/texture"
	"github.com/doorbell/doorbell/internal/hsa"
)

// imageFormat is hsa_ext_image_format_t.
type imageFormat struct{ Type, Order uint32 }

// The values of hsa_ext_image_channel_type_t.
const (
	snorm8 uint32 = iota
	snorm16
	unorm8
	unorm16
	unorm24
	unorm555
	unorm565
	unorm101010
	sint8
	sint16
	sint32
	uint8s
	uint16s
	uint32s
	float16s
	float32s
)

// channelTypes has the end of the name of each type's formats, or all of it for a type that packs three channels.
var channelTypes = [...]string{
	snorm8: "8_SNORM", snorm16: "16_SNORM", unorm8: "8_UNORM", unorm16: "16_UNORM", unorm24: "",
	unorm555: "1_5_5_5_UNORM", unorm565: "5_6_5_UNORM", unorm101010: "2_10_10_10_UNORM",
	sint8: "8_SINT", sint16: "16_SINT", sint32: "32_SINT", uint8s: "8_UINT", uint16s: "16_UINT", uint32s: "32_UINT",
	float16s: "16_FLOAT", float32s: "32_FLOAT",
}

// The values of hsa_ext_image_channel_order_t that a card supports, and the last.
const (
	orderA            uint32 = 0
	orderR            uint32 = 1
	orderRG           uint32 = 3
	orderRA           uint32 = 5
	orderRGB          uint32 = 6
	orderRGBA         uint32 = 8
	orderBGRA         uint32 = 9
	orderARGB         uint32 = 10
	orderSRGBA        uint32 = 14
	orderIntensity    uint32 = 16
	orderLuminance    uint32 = 17
	orderDepth        uint32 = 18
	orderDepthStencil uint32 = 19
)

// The bits of hsa_ext_image_capability_t.
const (
	canRead uint32 = 1 << iota
	canWrite
	canReadWrite

	canAll = canRead | canWrite | canReadWrite
)

var (
	byteTypes  = []uint32{snorm8, unorm8, sint8, uint8s}
	realTypes  = []uint32{snorm8, snorm16, unorm8, unorm16, float16s, float32s}
	usualTypes = append([]uint32{sint8, sint16, sint32, uint8s, uint16s, uint32s}, realTypes...)
)

// channelOrders are those of ROCr.
var channelOrders = [orderDepthStencil + 1]struct {
	channels     int // that each have the type; 1 if the type packs them
	swizzle      texture.Swizzle
	types        []uint32
	capabilities uint32
}{
	orderA:  {1, texture.Swizzle{3: texture.X}, usualTypes, canAll},
	orderR:  {1, texture.Swizzle{0: texture.X, 3: texture.One}, usualTypes, canAll},
	orderRG: {2, texture.Swizzle{0: texture.X, 1: texture.Y, 3: texture.One}, usualTypes, canAll},
	orderRA: {2, texture.Swizzle{0: texture.X, 3: texture.Y}, usualTypes, canAll},
	orderRGB: {
		1, texture.Swizzle{texture.Z, texture.Y, texture.X, texture.One}, []uint32{unorm555, unorm565, unorm101010}, canAll,
	},
	orderRGBA:      {4, texture.Swizzle{texture.X, texture.Y, texture.Z, texture.W}, usualTypes, canAll},
	orderBGRA:      {4, texture.Swizzle{texture.Z, texture.Y, texture.X, texture.W}, byteTypes, canAll},
	orderARGB:      {4, texture.Swizzle{texture.Y, texture.Z, texture.W, texture.X}, byteTypes, canAll},
	orderSRGBA:     {4, texture.Swizzle{texture.X, texture.Y, texture.Z, texture.W}, []uint32{unorm8}, canRead},
	orderIntensity: {1, texture.Swizzle{texture.X, texture.X, texture.X, texture.X}, realTypes, canAll},
	orderLuminance: {1, texture.Swizzle{texture.X, texture.X, texture.X, texture.One}, realTypes, canAll},
	orderDepth:     {1, texture.Swizzle{texture.X}, []uint32{unorm16, float32s}, canRead | canWrite},
}

func (f imageFormat) valid() bool { return f.Type <= float32s && f.Order <= orderDepthStencil }

// name returns the hardware's name for a valid format, or "" if it has none.
func (f imageFormat) name() string {
	order, last := &channelOrders[f.Order], channelTypes[f.Type]
	if !slices.Contains(order.types, f.Type) {
		return ""
	}
	if f.Order == orderSRGBA {
		last = "8_SRGB"
	}
	return strings.Repeat(last[:strings.IndexByte(last, '_')+1], order.channels-1) + last
}

// The values of hsa_ext_image_geometry_t.
const (
	geometry1D uint32 = iota
	geometry2D
	geometry3D
	geometry1DArray
	geometry2DArray
	geometryBuffer
	geometryDepth
	geometryDepthArray
)

const maxSide, maxSlices = 16384, 8192

// geometries have the limits of ROCr: of width, height and slices.
var geometries = [...]struct {
	shape texture.Type
	most  [3]uint32
}{
	geometry1D:         {texture.Line, [3]uint32{maxSide, 1, 1}},
	geometry2D:         {texture.Plane, [3]uint32{maxSide, maxSide, 1}},
	geometry3D:         {texture.Volume, [3]uint32{maxSide, maxSide, maxSlices}},
	geometry1DArray:    {texture.Lines, [3]uint32{maxSide, 1, maxSlices}},
	geometry2DArray:    {texture.Planes, [3]uint32{maxSide, maxSide, maxSlices}},
	geometryBuffer:     {texture.Buffer, [3]uint32{1<<32 - 1, 1, 1}},
	geometryDepth:      {texture.Plane, [3]uint32{maxSide, maxSide, 1}},
	geometryDepthArray: {texture.Planes, [3]uint32{maxSide, maxSide, maxSlices}},
}

// linearLayout is the hsa_ext_image_data_layout_t that a program can ask for by name.
const linearLayout = 1

func (*system) imageCapability(a *agent, geometry uint32, f *imageFormat, mask *uint32) hsa.Status {
	if geometry > geometryDepthArray || !f.valid() {
		return badArgument
	}
	*mask = 0
	if a.images != nil && a.images.HasFormat(f.name(), geometries[geometry].shape) &&
		(geometry < geometryDepth || f.Order == orderDepth) {
		*mask = channelOrders[f.Order].capabilities
	}
	return success
}

func (s *system) imageCapabilityWithLayout(
	a *agent, geometry uint32, f *imageFormat, layout uint32, mask *uint32,
) hsa.Status {
	if layout != linearLayout {
		return badArgument
	}
	return s.imageCapability(a, geometry, f, mask)
}

const lastImageLimit = 0x3008

// imageAttributes are all zero for an agent without images. ROCr writes 32 bits of each limit, and clients expect no
// more.
func (a *agent) imageAttributes() attributes[*agent] {
	limit := func(n uint32) uint32 {
		if a.images == nil {
			return 0
		}
		return n
	}
	side, plane := limit(maxSide), [2]uint32{limit(maxSide), limit(maxSide)}
	return attributes[*agent]{
		{0x3000, "HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS", side},
		{0x3001, "HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS", side},
		{0x3002, "HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS", limit(geometries[geometryBuffer].most[0])},
		{0x3003, "HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS", plane},
		{0x3004, "HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS", plane},
		{0x3005, "HSA_EXT_AGENT_INFO_IMAGE_2DDEPTH_MAX_ELEMENTS", plane},
		{0x3006, "HSA_EXT_AGENT_INFO_IMAGE_2DADEPTH_MAX_ELEMENTS", plane},
		{0x3007, "HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS", [3]uint32{side, side, limit(maxSlices)}},
		{lastImageLimit, "HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS", limit(maxSlices)},
		{0x3009, "HSA_EXT_AGENT_INFO_MAX_IMAGE_RD_HANDLES", limit(128)},
		{0x300A, "HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES", limit(64)},
		{0x300B, "HSA_EXT_AGENT_INFO_MAX_SAMPLER_HANDLERS", limit(16)},
		{0x300C, "HSA_EXT_AGENT_INFO_IMAGE_LINEAR_ROW_PITCH_ALIGNMENT", uint64(pitchAlignment)},
		{0x300D, "HSA_EXT_AGENT_INFO_IMAGE_SUPPORT", a.images != nil},
	}
}

func (*system) imageLimit(a *agent, attribute uint32, value address) hsa.Status {
	if attribute > lastImageLimit {
		return badArgument
	}
	return a.imageAttributes().answer(a, attribute, value)
}

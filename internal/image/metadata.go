package image

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	metadataNote    = 32 // NT_AMDGPU_METADATA
	minKernargAlign = 16 // HSA's minimum, whatever the metadata says
)

// kernelMetadata is what we use of one element of amdhsa.kernels.
type kernelMetadata struct {
	Name              string         `msgpack:".name"`
	Symbol            string         `msgpack:".symbol"`
	Kind              string         `msgpack:".kind"`
	Args              []*argMetadata `msgpack:".args"`
	KernargSize       int            `msgpack:".kernarg_segment_size"`
	KernargAlign      int            `msgpack:".kernarg_segment_align"`
	MaxGroupSize      int            `msgpack:".max_flat_workgroup_size"`
	RequiredGroupSize []int          `msgpack:".reqd_workgroup_size"`
	SGPRs             int            `msgpack:".sgpr_count"`
	VGPRs             int            `msgpack:".vgpr_count"`
	SpilledVGPRs      int            `msgpack:".vgpr_spill_count"`
	DynamicStack      bool           `msgpack:".uses_dynamic_stack"`
}

type argMetadata struct {
	Name   string `msgpack:".name"`
	Kind   string `msgpack:".value_kind"`
	Offset int    `msgpack:".offset"`
	Size   int    `msgpack:".size"`
}

var argKinds = map[string]ArgKind{
	"by_value":               ArgValue,
	"global_buffer":          ArgPointer,
	"dynamic_shared_pointer": ArgSharedPointer,
}

// readMetadata notes the formats of printf, and returns the metadata of each kernel by its descriptor's symbol. A code
// object has one note for each object file that was linked into it.
func (m *Module) readMetadata(f *elfFile) (map[string]*kernelMetadata, error) {
	notes, err := f.notes("AMDGPU", metadataNote)
	if err != nil {
		return nil, err
	}
	kernels := map[string]*kernelMetadata{}
	for _, note := range notes {
		var document struct {
			Kernels []*kernelMetadata `msgpack:"amdhsa.kernels"`
			Printf  []string          `msgpack:"amdhsa.printf"`
		}
		walk := metadataWalk{msgpack.NewDecoder(bytes.NewReader(note)), 1 + len(note)/minMetadataMap}
		err := walk.value(maxMetadataDepth)
		if err == nil {
			err = msgpack.Unmarshal(note, &document)
		}
		if err != nil {
			return nil, fmt.Errorf("damaged metadata: %w", err)
		}
		m.PrintfFormats = append(m.PrintfFormats, document.Printf...)
		for _, k := range document.Kernels {
			if k == nil || slices.Contains(k.Args, nil) {
				return nil, errors.New("damaged metadata: a kernel or an argument is nil")
			}
			kernels[k.Symbol] = k
		}
	}
	return kernels, nil
}

// A metadataWalk checks a document before it is decoded. The library trusts lengths when it allocates and recurses
// without limit, and a map of one byte becomes a whole struct.
type metadataWalk struct {
	*msgpack.Decoder
	maps int // that may still come
}

func (d *metadataWalk) value(depth int) error {
	if depth == 0 {
		return fmt.Errorf("its nesting exceeds the limit of %d levels", maxMetadataDepth)
	}
	code, err := d.PeekCode()
	if err != nil {
		return err
	}
	var elements int
	switch {
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		elements, err = d.DecodeArrayLen()
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		if d.maps--; d.maps < 0 {
			return errors.New("it has too many maps for its size")
		}
		elements, err = d.DecodeMapLen()
		elements *= 2
	case msgpcode.IsExt(code):
		err = errors.New("it holds an extension type")
	default:
		err = d.Skip()
	}
	for ; elements > 0 && err == nil; elements-- {
		err = d.value(depth - 1)
	}
	return err
}

// describe adds to a kernel what its descriptor does not tell.
func (md *kernelMetadata) describe(k *Kernel) {
	k.Name = cmp.Or(md.Name, k.Name)
	k.Role = cmp.Or(map[string]Role{"init": Init, "fini": Fini}[md.Kind], k.Role)
	k.ArgsKnown = true
	k.ArgsSize = max(k.ArgsSize, md.KernargSize)
	k.ArgsAlign = max(k.ArgsAlign, md.KernargAlign)
	k.MaxGroupSize = md.MaxGroupSize
	copy(k.RequiredGroupSize[:], md.RequiredGroupSize)
	k.SGPRs, k.VGPRs, k.SpilledVGPRs = md.SGPRs, md.VGPRs, md.SpilledVGPRs
	k.DynamicStack = k.DynamicStack || md.DynamicStack
	for _, a := range md.Args {
		if strings.HasPrefix(a.Kind, "hidden_") {
			k.Hidden = append(k.Hidden, HiddenArg{Kind: a.Kind, Offset: a.Offset, Size: a.Size})
			continue
		}
		kind, ok := argKinds[a.Kind]
		if !ok {
			kind = ArgOpaque
		}
		k.Args = append(k.Args, Arg{Name: a.Name, Kind: kind, Offset: a.Offset, Size: a.Size})
	}
}

package amdgpu

import (
	"cmp"
	"fmt"
	"math"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

// dynamicStackBytes is each work-item's allowance for recursion, indirect calls and alloca.
const dynamicStackBytes = 16 << 10

type kernel struct {
	device   *device
	info     backend.KernelInfo
	object   uint64
	waveSize int

	privateBytes        uint32
	argsSize, argsAlign uint64
	hidden              []hiddenArg
	ranges              *rangeList      // nil unless the kernel reads one
	services            *kernelServices // nil unless it may call the host
}

func newKernel(d *device, source *image.Kernel, object uint64) (*kernel, error) {
	if source.ArgsSize > maxArgsSize || source.ArgsAlign > hsa.PoolAlignment {
		return nil, fmt.Errorf("arguments of %d bytes aligned to %d: the limits are %d and %d",
			source.ArgsSize, source.ArgsAlign, maxArgsSize, hsa.PoolAlignment)
	}
	private := uint64(source.PrivateBytes)
	if source.DynamicStack {
		private += dynamicStackBytes
	}
	k := &kernel{
		device:       d,
		info:         backend.Signature(source),
		object:       object,
		waveSize:     cmp.Or(source.WaveSize, d.info.WaveSize),
		privateBytes: uint32(min(private, math.MaxUint32)),
		argsSize:     uint64(max(source.ArgsSize, 1)), // so that even a kernel without arguments gets an address
		argsAlign:    uint64(max(source.ArgsAlign, argsAlign)),
		hidden:       findHidden(source.Hidden),
	}
	k.info.MaxGroupSize = min(cmp.Or(source.MaxGroupSize, math.MaxInt), d.info.MaxGroupSize)
	k.info.SharedBytes, k.info.PrivateBytes, k.info.Registers = source.SharedBytes, source.PrivateBytes, source.VGPRs
	k.info.WaveSize = k.waveSize
	return k, nil
}

func (k *kernel) Info() *backend.KernelInfo { return &k.info }

// preferredGroupSize is one wave of 64 on each SIMD of a compute unit. Among sizes that fill a unit equally well, the
// nearest wins: larger groups wait longer at barriers, and smaller ones cost more to start.
const preferredGroupSize = 256

func (k *kernel) BestGroupSize(sharedBytes int) (int, error) {
	agent := &k.device.info
	shared := k.info.SharedBytes + sharedBytes
	if sharedBytes < 0 || shared < 0 || shared > agent.GroupMemorySize {
		return 0, fmt.Errorf("%w: %d static and %d dynamic bytes of shared memory: the limit is %d",
			backend.ErrInvalidArgument, k.info.SharedBytes, sharedBytes, agent.GroupMemorySize)
	}
	if r := k.info.RequiredGroupSize; r != [3]uint32{} {
		return int(r[0] * r[1] * r[2]), nil
	}

	waves := min(agent.WavesPerUnit, agent.SIMDsPerUnit*k.wavesPerSIMD())
	best, bestResident := min(k.waveSize, k.info.MaxGroupSize), 0
	for size := k.waveSize; size <= k.info.MaxGroupSize; size *= 2 {
		groups := waves * k.waveSize / size
		if shared > 0 {
			groups = min(groups, agent.GroupMemorySize/shared)
		}
		if resident := groups * size; resident > bestResident || resident == bestResident && size <= preferredGroupSize {
			best, bestResident = size, resident
		}
	}
	return best, nil
}

// wavesPerSIMD returns how many of the kernel's waves fit in a vector register file, whose size HSA does not report.
// A wave gets a whole number of the file's blocks.
func (k *kernel) wavesPerSIMD() int {
	const bytesPerRegister, blocks = 4, 64
	blockBytes := k.device.target.VectorFileSize() / blocks
	waveBytes := max(k.info.Registers, 1) * bytesPerRegister * k.waveSize
	return blocks / ((waveBytes + blockBytes - 1) / blockBytes)
}

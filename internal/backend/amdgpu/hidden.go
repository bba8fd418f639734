package amdgpu

import (
	"encoding/binary"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/image"
)

type hiddenValue func(*backend.Launch, *hsa.QueueABI) uint64

const hiddenQueuePointer = "hidden_queue_ptr"

// hiddenValues has the hidden arguments that are not zero. Those that are: global offsets and remainders, since grids
// are whole groups from the origin, and the buffers of services, which services.go fills in if it runs them. Code
// object v4 has only such arguments, and reads sizes from the dispatch packet.
var hiddenValues = map[string]hiddenValue{
	"hidden_block_count_x": groups(0),
	"hidden_block_count_y": groups(1),
	"hidden_block_count_z": groups(2),
	"hidden_group_size_x":  groupSize(0),
	"hidden_group_size_y":  groupSize(1),
	"hidden_group_size_z":  groupSize(2),

	"hidden_grid_dims":        func(l *backend.Launch, _ *hsa.QueueABI) uint64 { return uint64(dimensions(l)) },
	"hidden_dynamic_lds_size": func(l *backend.Launch, _ *hsa.QueueABI) uint64 { return uint64(l.SharedBytes) },

	"hidden_private_base": func(_ *backend.Launch, q *hsa.QueueABI) uint64 { return uint64(q.PrivateApertureHigh) },
	"hidden_shared_base":  func(_ *backend.Launch, q *hsa.QueueABI) uint64 { return uint64(q.GroupApertureHigh) },
	hiddenQueuePointer:    func(_ *backend.Launch, q *hsa.QueueABI) uint64 { return q.Address() },
}

func groups(axis int) hiddenValue {
	return func(l *backend.Launch, _ *hsa.QueueABI) uint64 { return uint64(l.Groups[axis]) }
}

func groupSize(axis int) hiddenValue {
	return func(l *backend.Launch, _ *hsa.QueueABI) uint64 { return uint64(l.GroupSize[axis]) }
}

func dimensions(l *backend.Launch) uint16 {
	n := uint16(3)
	for n > 1 && l.Groups[n-1] == 1 && l.GroupSize[n-1] == 1 {
		n--
	}
	return n
}

type hiddenArg struct {
	offset, size int
	value        hiddenValue
	isQueue      bool
}

func findHidden(declared []image.HiddenArg) []hiddenArg {
	var args []hiddenArg
	for _, arg := range declared {
		if value := hiddenValues[arg.Kind]; value != nil {
			args = append(args, hiddenArg{arg.Offset, arg.Size, value, arg.Kind == hiddenQueuePointer})
		}
	}
	return args
}

// writeArgs fills all of dst, which is kernarg memory that an earlier launch may have used. It returns the argument
// that has the address of q, if there is one.
func (k *kernel) writeArgs(dst []byte, l *backend.Launch, q *hsa.QueueABI) (queuePointer []byte) {
	if k.ranges != nil {
		k.ranges.write(dst, l.Args)
	} else {
		clear(dst[copy(dst, l.Args):])
	}
	for _, arg := range k.hidden {
		switch field, value := dst[arg.offset:], arg.value(l, q); arg.size {
		case 2:
			binary.LittleEndian.PutUint16(field, uint16(value))
		case 4:
			binary.LittleEndian.PutUint32(field, uint32(value))
		case 8:
			if binary.LittleEndian.PutUint64(field, value); arg.isQueue {
				queuePointer = field
			}
		}
	}
	return queuePointer
}

package doorbell

import (
	"fmt"

	"github.com/doorbell/doorbell/internal/backend"
)

// Dim is an extent in three dimensions. Y or Z left at 0 means 1.
type Dim struct{ X, Y, Z int }

// Grid is the shape of a launch.
type Grid struct {
	Groups      Dim // CUDA's gridDim
	GroupSize   Dim // CUDA's blockDim
	SharedBytes int // dynamic shared memory for each group
}

// Cover returns a one-dimensional grid with just enough groups for n work-items. The last group may reach past n, so
// the kernel must check its index. If n or groupSize is not positive, [Queue.Launch] refuses the result.
func Cover(n, groupSize int) Grid {
	g := Grid{GroupSize: Dim{X: groupSize}}
	if n > 0 && groupSize > 0 {
		g.Groups.X = (n-1)/groupSize + 1
	}
	return g
}

func dimOf(a [3]uint32) Dim { return Dim{int(a[0]), int(a[1]), int(a[2])} }

const axisNames = "XYZ"

// within returns the extent with its defaults filled in, if it is not empty and no larger than limit.
func (d Dim) within(what string, limit [3]uint32) (extent [3]uint32, err error) {
	for axis, n := range [3]int{d.X, d.Y, d.Z} {
		if n == 0 && axis > 0 {
			n = 1
		}
		if n < 1 || uint64(n) > uint64(limit[axis]) {
			return extent, invalid("grid: %s.%c is %d, and must be from 1 to %d", what, axisNames[axis], n, limit[axis])
		}
		extent[axis] = uint32(n)
	}
	return extent, nil
}

// shape checks the grid against a device and a kernel, and puts it in l.
func (g Grid) shape(l *backend.Launch, dev *backend.Info, k *backend.KernelInfo) (err error) {
	if l.GroupSize, err = g.GroupSize.within("GroupSize", dev.MaxGroupDim); err != nil {
		return err
	}
	if l.Groups, err = g.Groups.within("Groups", dev.MaxGroups); err != nil {
		return err
	}
	size := uint64(1)
	for axis, n := range l.GroupSize {
		size *= uint64(n)
		if items := uint64(n) * uint64(l.Groups[axis]); dev.MaxItems != 0 && items > dev.MaxItems {
			return invalid("grid: %d work-items along %c, and the device takes %d", items, axisNames[axis], dev.MaxItems)
		}
	}
	if limit := maxGroupSize(dev, k); size > uint64(limit) {
		return invalid("grid: a group of %d work-items, and the kernel takes at most %d", size, limit)
	}
	if need := k.RequiredGroupSize; need != [3]uint32{} && need != l.GroupSize {
		return invalid("grid: GroupSize is %v, and the kernel takes only %v", dimOf(l.GroupSize), dimOf(need))
	}
	if err := checkShared(g.SharedBytes, dev, k); err != nil {
		return fmt.Errorf("grid: %w", err)
	}
	l.SharedBytes = uint32(g.SharedBytes)
	return nil
}

func maxGroupSize(dev *backend.Info, k *backend.KernelInfo) int {
	if k.MaxGroupSize == 0 {
		return dev.MaxGroupSize
	}
	return min(k.MaxGroupSize, dev.MaxGroupSize)
}

func checkShared(bytes int, dev *backend.Info, k *backend.KernelInfo) error {
	if room := dev.MaxSharedBytes - k.SharedBytes; bytes < 0 || bytes > room {
		return invalid("%d bytes of dynamic shared memory, and the kernel has room for %d", bytes, room)
	}
	return nil
}

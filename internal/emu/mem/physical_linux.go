package mem

import (
	"cmp"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell/internal/base/cgroup"
)

// Physical returns the size of the machine's memory, or a container's limit if that is less. Zero means unknown.
func Physical() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return cgroup.Memory()
	}
	size := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // the field's type depends on GOARCH
	return min(size, cmp.Or(cgroup.Memory(), size))
}

//go:build unix

package capi

import "golang.org/x/sys/unix"

// The descriptors are the program's, so they are not wrapped in an os.File, which would close them.

func fileSize(file int32) (uint64, bool) {
	var stat unix.Stat_t
	ok := unix.Fstat(int(file), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG
	return uint64(stat.Size), ok
}

var pread, pwrite = unix.Pread, unix.Pwrite

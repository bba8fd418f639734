//go:build unix

package capi

import "golang.org/x/sys/unix"

// The descriptors are the program's, so they are not wrapped in an os.File, which would close them.

func fileSize(file int32) (uint64, bool) {
	var stat unix.Stat_t
	ok := unix.Fstat(int(file), &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG
	return uint64(stat.Size), ok
}

func pread(file int32, data []byte, offset int64) (int, error) {
	return unix.Pread(int(file), data, offset)
}

func pwrite(file int32, data []byte, offset int64) (int, error) {
	return unix.Pwrite(int(file), data, offset)
}

package hsalib

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// isPrivate reports whether dir is a directory that only this user can have put a library in.
func isPrivate(dir string) bool {
	var stat unix.Stat_t
	return unix.Lstat(dir, &stat) == nil &&
		stat.Mode&unix.S_IFMT == unix.S_IFDIR && int(stat.Uid) == os.Getuid() && stat.Mode&0o022 == 0
}

func isWritable(dir string) bool { return unix.Access(dir, unix.W_OK) == nil }

// lock waits for other processes that hold the file. Where files cannot be locked, it lets everyone through.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return nil, err
	}
	for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), file.Close())
		}
	}
	return func() { _ = file.Close() }, nil
}

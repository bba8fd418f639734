package mem

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// A file ends in a trailer, after its memory: a magic number, and the tag.
const (
	fileMagic   = 0x6c6c6562726f6f64 // "doorbell"
	trailerSize = 16

	// A file that could shrink would let one process crash another.
	fileSeals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL
)

// NewFile returns a file with so many zero bytes.
func NewFile(size, tag uint64) (*File, error) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &limit) == nil && size+trailerSize > limit.Cur { // It would bring SIGXFSZ.
		return nil, fmt.Errorf("share %d bytes: %w", size, unix.EFBIG)
	}
	fd, err := unix.MemfdCreate("doorbell", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("share %d bytes: %w", size, err)
	}
	f := &File{FD: fd, Size: size, Tag: tag}
	_ = unix.Fchmod(fd, 0o600)
	err = f.write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, fileMagic), tag), size)
	if err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, fileSeals)
	}
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("share %d bytes: %w", size, err)
	}
	return f, nil
}

var errForeignFile = errors.New("the file descriptor is not one of exported memory")

// OpenFile returns the file of a descriptor, which may be anything. The file owns it only if there is no error.
func OpenFile(fd int) (*File, error) {
	var status unix.Stat_t
	var trailer [trailerSize]byte
	seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || seals&fileSeals != fileSeals || unix.Fstat(fd, &status) != nil {
		return nil, errForeignFile
	}
	size := status.Size - trailerSize
	if size <= 0 || size%pageSize != 0 {
		return nil, errForeignFile
	}
	if _, err := unix.Pread(fd, trailer[:], size); err != nil || binary.LittleEndian.Uint64(trailer[:]) != fileMagic {
		return nil, errForeignFile
	}
	return &File{FD: fd, Size: uint64(size), Tag: binary.LittleEndian.Uint64(trailer[8:])}, nil
}

// Duplicate returns another descriptor for the same file.
func Duplicate(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

// Close closes the descriptor. What has been mapped stays so.
func (f *File) Close() { _ = unix.Close(f.FD) }

func (f *File) write(b []byte, offset uint64) error {
	for len(b) > 0 {
		n, err := unix.Pwrite(f.FD, b, int64(offset))
		if err != nil {
			return err
		}
		b, offset = b[n:], offset+uint64(n)
	}
	return nil
}

// CopyFrom fills a new file with the memory at addr. Zeros are left out, so that they go on needing no storage.
func (f *File) CopyFrom(addr uint64) error {
	zeros := make([]byte, 64<<10)
	for offset := uint64(0); offset < f.Size; offset += uint64(len(zeros)) {
		b := Bytes(addr+offset, min(uint64(len(zeros)), f.Size-offset))
		if bytes.Equal(b, zeros[:len(b)]) {
			continue
		}
		if err := f.write(b, offset); err != nil {
			return fmt.Errorf("share %d bytes: %w", f.Size, err)
		}
	}
	return nil
}

// MapAt maps the first size bytes of the file at addr, in place of what was there.
func (f *File) MapAt(addr, size uint64) error {
	_, err := mapAt(addr, size, readWrite, unix.MAP_SHARED|unix.MAP_FIXED, f.FD)
	if err == nil {
		keepFromChildren(addr, size)
	}
	return err
}

// Announce lets other processes see that this one has the file, until it ends or closes any descriptor of the file.
// It takes a record lock, which unlike a descriptor is not passed on to a forked child.
func (f *File) Announce() error {
	return unix.FcntlFlock(uintptr(f.FD), unix.F_SETLK, &unix.Flock_t{Type: unix.F_RDLCK})
}

// Withdraw undoes Announce.
func (f *File) Withdraw() error {
	return unix.FcntlFlock(uintptr(f.FD), unix.F_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
}

// Alone reports whether no other process has announced itself.
func (f *File) Alone() bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(uintptr(f.FD), unix.F_GETLK, &lock) == nil && lock.Type == unix.F_UNLCK
}

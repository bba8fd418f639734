package mem

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Mirrored memory is mapped twice. The program gets one view and the runtime keeps to the other, so the page tables of
// the first tell which pages the program itself has touched, whatever values it stored.

// pageSize is the only one with which memory is mirrored.
const pageSize = 4 << 10

// ReserveMirrored is Reserve for two views of the same memory, which are the halves of the result. The size must be a
// whole number of pages.
func ReserveMirrored(size uint64) ([]byte, error) {
	both, err := Reserve(2 * size)
	if err != nil {
		return nil, err
	}
	const flags = unix.MAP_SHARED | unix.MAP_ANON | unix.MAP_NORESERVE | unix.MAP_FIXED
	lower, upper := unsafe.Pointer(&both[0]), unsafe.Pointer(&both[size])
	if _, err = unix.MmapPtr(-1, 0, lower, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, flags); err == nil {
		// With an old size of 0, mremap maps the same pages again.
		_, err = unix.MremapPtr(lower, 0, upper, uintptr(size), unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("map %d bytes twice: %w", size, err), Unmap(both))
	}
	_ = unix.Madvise(both, unix.MADV_NOHUGEPAGE) // A huge page would count as touched all over.
	_ = unix.Madvise(both, unix.MADV_DONTDUMP)   // A core dump would give storage to every unused page.
	return both, nil
}

// ResetMirrored makes the pages of b zero and untouched, in both views, and reports whether it could.
func ResetMirrored(b []byte) bool { return unix.Madvise(b, unix.MADV_REMOVE) == nil }

// pagemap stays open. /proc/self has none once the main thread has ended.
var pagemap = sync.OnceValues(func() (*os.File, error) { return os.Open("/proc/thread-self/pagemap") })

// TouchedPages yields the address of each page of a range that has been loaded from or stored to through this view. A
// load can also make the system map neighbouring pages. Where the page tables cannot be read, it yields all.
func TouchedPages(addr, size uint64) func(yield func(page uint64) bool) {
	const entrySize, presentOrMigrating = 8, 3 << 62
	return func(yield func(uint64) bool) {
		var buffer [64 * entrySize]byte
		for page, end := addr/pageSize, (addr+size+pageSize-1)/pageSize; page < end; {
			entries := buffer[:min((end-page)*entrySize, uint64(len(buffer)))]
			file, err := pagemap()
			if err == nil {
				_, err = file.ReadAt(entries, int64(page*entrySize))
			}
			for ; len(entries) > 0; page, entries = page+1, entries[entrySize:] {
				if (err != nil || binary.NativeEndian.Uint64(entries)&presentOrMigrating != 0) && !yield(page*pageSize) {
					return
				}
			}
		}
	}
}

// CheckMirroring says why mirrored memory does not work here, as in a sandbox that hides the page tables.
func CheckMirroring() error {
	if _, err := pagemap(); err != nil {
		return err
	}
	if os.Getpagesize() != pageSize {
		return fmt.Errorf("the system's pages are not of %d bytes", pageSize)
	}
	both, err := ReserveMirrored(pageSize)
	if err != nil {
		return err
	}
	both[0] = 1
	if base := AddressOf(both); !slices.Equal(slices.Collect(TouchedPages(base, 2*pageSize)), []uint64{base}) {
		err = errors.New("the page tables do not show which pages have been touched")
	}
	return errors.Join(err, Unmap(both))
}

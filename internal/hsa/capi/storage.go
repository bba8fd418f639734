package capi

import (
	"errors"
	"runtime"
	"syscall"

	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// AMD Infinity Storage (AIS) moves data between a file and device memory. Here it goes through a buffer, so that the
// checks see ordinary copies.

const storageBufferSize = 1 << 20

func (s *system) storageRead(
	file int32, addr address, size uint64, offset int64, copied optional[uint64], errno optional[int32],
) hsa.Status {
	return s.storageTransfer(file, addr, size, copied, errno, func(buffer []byte, done uint64) (int, error) {
		n, err := pread(int(file), buffer, offset+int64(done))
		if err != nil {
			return 0, err
		}
		return n, s.runtime.Copy(soft.LinearCopy(uint64(addr)+done, mem.AddressOf(buffer), uint64(n)))
	})
}

func (s *system) storageWrite(
	file int32, addr address, size uint64, offset int64, copied optional[uint64], errno optional[int32],
) hsa.Status {
	return s.storageTransfer(file, addr, size, copied, errno, func(buffer []byte, done uint64) (int, error) {
		if err := s.runtime.Copy(soft.LinearCopy(mem.AddressOf(buffer), uint64(addr)+done, uint64(len(buffer)))); err != nil {
			return 0, err
		}
		return pwrite(int(file), buffer, offset+int64(done))
	})
}

// storageTransfer calls step until size bytes have moved, the file has ended or a step has failed.
func (s *system) storageTransfer(
	file int32, addr address, size uint64, copied optional[uint64], errno optional[int32],
	step func(buffer []byte, done uint64) (int, error),
) hsa.Status {
	if file < 0 || size == 0 {
		return badArgument
	}
	info, ok := s.runtime.PointerInfo(uint64(addr))
	if !ok || info.Pool == nil || size > info.Base+info.Size-uint64(addr) {
		return hsa.StatusInvalidAllocation
	}
	// Go aligns so large a buffer to a page, as a file that was opened with O_DIRECT needs.
	buffer := make([]byte, storageBufferSize)
	defer runtime.KeepAlive(buffer)
	var done uint64
	var err error
	for n := 1; done < size && n > 0 && err == nil; {
		if n, err = step(buffer[:min(size-done, storageBufferSize)], done); err == nil {
			done += uint64(n)
		}
	}
	number, _ := errors.AsType[syscall.Errno](err)
	copied.set(done)
	errno.set(-int32(number))
	return hsa.StatusOf(err)
}

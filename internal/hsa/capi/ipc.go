package capi

import (
	"time"

	findings "github.com/doorbell/doorbell/internal/check/report"
	"github.com/doorbell/doorbell/internal/emu/mem"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/hsa/soft"
)

// signalForIPC is the attribute of a signal that other processes may share.
const signalForIPC = 2

func (s *system) ipcMemoryCreate(addr address, size uint64, result *soft.IPCHandle) hsa.Status {
	*result = soft.IPCHandle{}
	var err error
	*result, err = s.runtime.ShareMemory(uint64(addr), size)
	return s.explained(err)
}

// ipcMemoryAttach takes no agents for all of them.
func (s *system) ipcMemoryAttach(
	h *soft.IPCHandle, size uint64, n uint32, list optional[handle], result *uint64,
) hsa.Status {
	agents, status := s.findAgents(list, n)
	if status != success {
		return status
	}
	if n == 0 {
		agents = s.runtime.Agents()
	}
	*result = 0
	var err error
	*result, err = s.runtime.Attach(*h, size, agents...)
	return s.explained(err)
}

func (s *system) ipcMemoryDetach(addr address) hsa.Status {
	if s.runtime.Detach(uint64(addr)) != nil {
		return badArgument
	}
	s.attached.forget(uint64(addr))
	return success
}

func (s *system) ipcSignalCreate(signal requiredSignal, result *soft.IPCHandle) hsa.Status {
	var err error
	*result, err = s.runtime.ShareSignal(signal.Signal)
	return s.explained(err)
}

func (s *system) ipcSignalAttach(h *soft.IPCHandle, result *hsa.SignalHandle) hsa.Status {
	*result = 0
	signal, err := s.runtime.AttachSignal(*h)
	if err == nil {
		*result = signal.Handle()
	}
	return s.explained(err)
}

// maxAbandonedWaits is how many waits in a row may fail for one abandoned signal.
const maxAbandonedWaits = 100

// waitAbandoned follows a wait that has ended unsatisfied because the other process is dead. A wait has no status, and
// many programs just wait again, so one that keeps doing that is ended.
func (s *system) waitAbandoned(h hsa.SignalHandle) {
	s.mu.Lock()
	if s.abandoned != h {
		s.abandoned, s.abandonedWaits = h, 0
	}
	s.abandonedWaits++
	waits := s.abandonedWaits
	s.mu.Unlock()
	switch waits {
	case 1:
		s.note("invalid-argument", "a wait for signal %#x has ended unsatisfied: %v", uint64(h), soft.ErrAbandoned)
	case maxAbandonedWaits:
		s.misusedSignal("the program keeps waiting for signal %#x, but %v", uint64(h), soft.ErrAbandoned)
	}
}

// watchEventWaits ends a program in which HIP polls an interprocess event that will never complete. HIP's wait has no
// way to fail. A program that only queries the event, and so can give up, is left alone.
func (l *Library) watchEventWaits() {
	var before uint64
	suspect := false
	for range time.Tick(soft.EventGrace) {
		s := l.current.Load()
		sleeps, abandoned := l.host.HIPSleeps(), s != nil && s.runtime.EventsAbandoned()
		if suspect && abandoned && sleeps != before {
			l.fatal(findings.Report{
				Kind: signalMisuse, Fix: abandonedEventFix,
				Message: "HIP waits for an interprocess event, but " + soft.ErrEventAbandoned.Error(),
			})
		}
		before, suspect = sleeps, abandoned
	}
}

const abandonedEventFix = "keep the other process alive until the event completes, or poll with hipEventQuery"

// exportDMABuf gives a descriptor that this library can import in any process, though no driver can.
func (s *system) exportDMABuf(addr address, size uint64, result *int32, offset *uint64) hsa.Status {
	if size == 0 {
		return badArgument
	}
	fd, at, err := s.runtime.ExportRange(uint64(addr), size)
	if err == nil {
		*result, *offset = int32(fd), at
	}
	return hsa.StatusOf(err)
}

func (s *system) exportDMABufWithFlags(addr address, size uint64, result *int32, offset *uint64, _ ignored) hsa.Status {
	return s.exportDMABuf(addr, size, result, offset)
}

// interopMap takes only the descriptors that this library exports, which have no metadata.
func (s *system) interopMap(
	n uint32, list optional[handle], fd int32, _ ignored, size, result *uint64, metadataSize, metadata optional[uint64],
) hsa.Status {
	if n == 0 {
		return badArgument
	}
	agents, status := s.findAgents(list, n)
	if status != success {
		return status
	}
	var err error
	if *result, *size, err = s.runtime.AttachDescriptor(int(fd), agents...); err != nil {
		return hsa.StatusOf(err)
	}
	for _, none := range []optional[uint64]{metadataSize, metadata} {
		if none != 0 {
			none.set(0)
		}
	}
	return success
}

// closeDMABuf leaves any other descriptor open.
func (*system) closeDMABuf(fd int32) hsa.Status {
	f, err := mem.OpenFile(int(fd))
	if err != nil {
		return hsa.StatusResourceFree
	}
	f.Close()
	return success
}

package amdgpu

import (
	"sync"

	"github.com/doorbell/doorbell/internal/backend"
	"github.com/doorbell/doorbell/internal/hsa"
	"github.com/doorbell/doorbell/internal/service/hostcall"
)

// printBuffer takes the output of kernels that were built with -mprintf-kind=buffered. The host empties it after each
// such dispatch, and the queue's next packet waits for that.
type printBuffer struct {
	backend.Memory
	readers sync.WaitGroup
}

func (q *queue) openPrintBuffer() error {
	if q.printBuffer != nil {
		return nil
	}
	memory, err := q.device.Alloc(backend.HostMemory, hostcall.PrintBufferSize)
	if err != nil {
		return err
	}
	q.device.trust(memory.Addr)
	hostcall.PrintBuffer(memory.Host).Reset()
	q.printBuffer = &printBuffer{Memory: memory}
	return nil
}

// publishAndPrint publishes a dispatch, and has its output printed when it has finished.
func (q *queue) publishAndPrint(s *submission, formats hostcall.Formats) error {
	finished, err := q.device.newSignal()
	if err != nil {
		return err
	}
	q.keep(finished)
	printed, err := q.device.newSignal()
	if err != nil {
		return err
	}
	q.keep(printed)
	s.completion, s.packet.Dispatch().Completion = finished, finished.handle()
	if err := q.publish(s); err != nil {
		return err
	}
	q.lastPrint = printed
	finished.retain()
	printed.retain()
	b := q.printBuffer
	b.readers.Go(func() {
		defer finished.release()
		defer printed.release()
		if _, err := finished.Sync(hsa.Listening(q.alive), hsa.Equal, completed); err == nil {
			hostcall.PrintBuffer(b.Host).Drain(formats, q.device.print)
			printed.Store(completed)
		}
	})
	return nil
}

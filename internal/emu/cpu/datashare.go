package cpu

import (
	"sync"

	"github.com/doorbell/doorbell/internal/emu/lift"
	"github.com/doorbell/doorbell/internal/emu/mem"
)

// dataShare is the GPU's global data share. Few kernels use it, so it is made for the first that does.
type dataShare struct {
	once  sync.Once
	words []uint64 // on the Go heap, which does not move
	entry *mem.Entry
}

func (d *dataShare) address(table *mem.Table) uint64 {
	d.once.Do(func() {
		d.words = make([]uint64, lift.DataShareSize/8)
		d.entry = table.Add(mem.Region{Base: mem.AddressOf(d.words), Size: lift.DataShareSize, Label: "global data share"})
	})
	return mem.AddressOf(d.words)
}

func (d *dataShare) release(table *mem.Table) {
	if d.once.Do(func() {}); d.entry != nil {
		table.Remove(d.entry)
	}
}

package cpu

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"os"
	"sync"

	"github.com/doorbell/doorbell/internal/base/diskcache"
	"github.com/doorbell/doorbell/internal/emu/compile"
	"github.com/doorbell/doorbell/internal/emu/cpu/wave"
	"github.com/doorbell/doorbell/internal/emu/lift"
)

// Programs are kept on disk. A library may hold 100 MB of machine code, too much to hash for one kernel. So a key has
// only the start of the region, and the entry says which other pages it was compiled from.

const (
	cacheLimit = 512 << 20
	leastKept  = 2 << 10 // bytes of generated code; less is compiled as quickly as it is read
)

// programCache is nil for a GPU that keeps nothing.
type programCache struct {
	disk     diskcache.Cache
	archiver wave.Archiver
	settings []byte
	warning  sync.Once
	warns    bool
}

// cacheHeader comes before the engine's part of an entry.
type cacheHeader struct {
	Base   uint64 // of the Code that it was compiled from
	Pages  []uint64
	Digest [sha256.Size]byte
	Traits traits
}

func (g *GPU) newProgramCache() *programCache {
	c := &g.config
	archiver, ok := g.engine.(wave.Archiver)
	if !ok || c.Cache.Dir == "" || c.CheckWaits || g.tally != nil || g.debug.dump || g.debug.verify {
		return nil
	}
	return &programCache{
		disk: diskcache.Cache{Dir: c.Cache.Dir, Limit: cacheLimit}, archiver: archiver, warns: c.Cache.Chosen,
		settings: fmt.Appendln(nil, g.properties.Engine, archiver.Extensions(), g.target, c.FastMath, c.WatchGlobal,
			c.WatchShared),
	}
}

func (c *Code) cacheKey(e compile.Entry) (diskcache.Key, error) {
	e.PC -= c.base
	return diskcache.NewKey(c.gpu.cache.settings, fmt.Appendln(nil, e, c.size, c.gpu.memory.Shifted),
		c.page(e.PC/lift.PageSize))
}

func (c *Code) page(n uint64) []byte {
	return c.compiler.Program.Code[min(n*lift.PageSize, c.size):min((n+1)*lift.PageSize, c.size)]
}

func (c *Code) digest(pages []uint64) [sha256.Size]byte {
	sum := sha256.New()
	for _, n := range pages {
		sum.Write(c.page(n))
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

// loadProgram returns nil if the cache has none.
func (c *Code) loadProgram(e compile.Entry) (wave.Program, traits) {
	var header cacheHeader
	key, err := c.cacheKey(e)
	if err != nil {
		return nil, traits{}
	}
	entry := gob.NewDecoder(bytes.NewReader(c.gpu.cache.disk.Get(key)))
	if entry.Decode(&header) != nil || header.Digest != c.digest(header.Pages) {
		return nil, traits{}
	}
	program, _ := c.gpu.cache.archiver.Load(entry, c.base-header.Base) // Compiling will meet the same error.
	return program, header.Traits
}

func (c *Code) saveProgram(e compile.Entry, p *compiled, pages []uint64) {
	cache := c.gpu.cache
	if len(p.program.Code()) < leastKept {
		return
	}
	var entry bytes.Buffer
	encoder := gob.NewEncoder(&entry)
	key, err := c.cacheKey(e)
	err = cmp.Or(err, encoder.Encode(cacheHeader{c.base, pages, c.digest(pages), p.traits}),
		cache.archiver.Save(encoder, p.program))
	if err == nil {
		err = cache.disk.Put(key, entry.Bytes())
	}
	if err != nil && cache.warns {
		cache.warning.Do(func() { fmt.Fprintf(os.Stderr, "doorbell: cache: compiled kernels are not kept: %v\n", err) })
	}
}

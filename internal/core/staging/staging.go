// Package staging pools the blocks of pinned memory (staging buffers) through which Go slices reach a device.
package staging

import (
	"math/bits"
	"slices"
	"sync"
)

// The sizes of blocks, which are powers of two, and of all a pool's blocks together.
const (
	MinBlock = 1 << minShift
	MaxBlock = 1 << maxShift
	Budget   = 64 << 20

	minShift, maxShift = 12, 22
)

// BlockSize returns the size of the block that holds n bytes, for n up to MaxBlock.
func BlockSize(n int) int { return 1 << shiftOf(n) }

func shiftOf(n int) int { return max(minShift, bits.Len(uint(n-1))) }

// Pool keeps spare blocks, and keeps all blocks within the budget. Its user allocates and frees them.
type Pool[Block any] struct {
	mu    sync.Mutex
	spare [maxShift + 1][]*Block // by the logarithm of their size
	bytes int                    // in use and spare together
}

// Take returns a spare block of a size. If there is none it tries to reserve the size for a new block, which the caller
// then allocates. To stay within the budget it passes spare blocks of other sizes to free.
func (p *Pool[Block]) Take(size int, free func(*Block)) (b *Block, reserved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if b = p.pop(shiftOf(size)); b != nil {
		return b, false
	}
	for other := maxShift; p.bytes+size > Budget; {
		if other < minShift {
			return nil, false
		}
		if victim := p.pop(other); victim != nil {
			p.bytes -= 1 << other
			free(victim)
		} else {
			other--
		}
	}
	p.bytes += size
	return nil, true
}

// Put makes a block spare again. A nil one cancels the reservation of a block that could not be allocated.
func (p *Pool[Block]) Put(size int, b *Block) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if shift := shiftOf(size); b != nil {
		p.spare[shift] = append(p.spare[shift], b)
	} else {
		p.bytes -= size
	}
}

// Spare returns how many blocks are spare.
func (p *Pool[Block]) Spare() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.Concat(p.spare[:]...))
}

func (p *Pool[Block]) pop(shift int) *Block {
	last := len(p.spare[shift]) - 1
	if last < 0 {
		return nil
	}
	b := p.spare[shift][last]
	p.spare[shift] = slices.Delete(p.spare[shift], last, last+1)
	return b
}

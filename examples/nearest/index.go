package main

import (
	"context"
	"errors"
	"math"

	"github.com/doorbell/doorbell"
)

//go:generate go run ../../cmd/doorbell gen search.cu

// searchers is how many searches may be on the device at once. Others wait their turn, or time out, in Go.
const searchers = 8

// An index keeps points on a device, and searches them for any number of goroutines.
type index struct {
	program           *SearchProgram
	points            *doorbell.Buffer[float32]
	count, dimensions int
	idle              chan *searcher
}

// A searcher is what one search needs for itself.
type searcher struct {
	queue *doorbell.Queue
	query *doorbell.Buffer[float32]
	best  *doorbell.Buffer[uint64]
}

// newIndex takes at least one point. If it fails, what it has made is released with the device.
func newIndex(ctx context.Context, device *doorbell.Device, points [][]float32) (x *index, err error) {
	x = &index{count: len(points), dimensions: len(points[0]), idle: make(chan *searcher, searchers)}
	if x.program, err = LoadSearch(ctx, device); err != nil {
		return nil, err
	}
	if x.points, err = doorbell.Alloc[float32](device, x.count*x.dimensions); err != nil {
		return nil, err
	}
	var s *searcher
	for range searchers {
		queue, queueErr := device.NewQueue()
		query, queryErr := doorbell.Alloc[float32](device, x.dimensions)
		best, bestErr := doorbell.Alloc[uint64](device, 1)
		if err := errors.Join(queueErr, queryErr, bestErr); err != nil {
			return nil, err
		}
		s = &searcher{queue, query, best}
		x.idle <- s
	}

	columns := make([]float32, x.points.Len())
	for i, point := range points {
		for d, coordinate := range point {
			columns[d*x.count+i] = coordinate
		}
	}
	if err := x.points.Write(ctx, s.queue, columns); err != nil {
		return nil, err
	}
	return x, s.queue.Sync(ctx) // nothing else orders the other queues after the upload
}

// nearest returns the index of the point that is closest to the query, and its distance.
func (x *index) nearest(ctx context.Context, query []float32) (i int, distance float64, err error) {
	var s *searcher
	select {
	case s = <-x.idle:
	case <-ctx.Done():
		return 0, 0, ctx.Err()
	}
	key, err := x.search(ctx, s, query)
	if err != nil {
		// A timeout ends the wait, not the work. The searcher stays out until that is over, so that abandoned
		// searches cannot pile up on the device.
		go func() {
			_ = s.queue.Sync(context.WithoutCancel(ctx)) // a failure sticks, so the next search reports it
			x.idle <- s
		}()
		return 0, 0, err
	}
	x.idle <- s
	return int(uint32(key)), math.Sqrt(float64(math.Float32frombits(uint32(key >> 32)))), nil
}

func (x *index) search(ctx context.Context, s *searcher, query []float32) (key uint64, err error) {
	if err := errors.Join(s.query.Write(ctx, s.queue, query), s.best.Fill(ctx, s.queue, math.MaxUint64)); err != nil {
		return 0, err
	}
	grid := doorbell.Cover(x.count, 256)
	err = x.program.Nearest(ctx, s.queue, grid, x.points, uint32(x.count), s.query, int32(x.dimensions), s.best)
	if err != nil {
		return 0, err
	}
	var best [1]uint64
	err = s.best.Read(ctx, s.queue, best[:])
	return best[0], err
}

// close waits for the searches that have begun, and releases the index.
func (x *index) close() {
	for range searchers {
		s := <-x.idle
		s.queue.Close()
		s.query.Close()
		s.best.Close()
	}
	x.points.Close()
	x.program.Close()
}

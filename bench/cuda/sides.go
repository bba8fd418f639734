package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/doorbell/doorbell"
)

type doorbellSide struct {
	ctx    context.Context
	device *doorbell.Device
	queue  *doorbell.Queue
	step   *doorbell.Kernel
	sum    *doorbell.Buffer[uint64]
}

func openDoorbell(ctx context.Context) (*doorbellSide, error) {
	d, err := doorbell.Open("cuda")
	if err != nil {
		return nil, err
	}
	s := &doorbellSide{ctx: ctx, device: d}
	p, err := d.Load(ctx, stepImage)
	if err == nil {
		s.step, err = p.Kernel("step")
	}
	if err == nil {
		s.queue, err = d.NewQueue()
	}
	if err == nil {
		s.sum, err = doorbell.Alloc[uint64](d, 1)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return s, nil
}

func (s *doorbellSide) do(w work) (time.Duration, uint64, error) {
	err := cmp.Or(s.sum.Fill(s.ctx, s.queue, 0), s.queue.Sync(s.ctx))

	start := time.Now()
	for i := uint32(0); i < w.count && err == nil; i++ {
		err = s.queue.Launch(s.ctx, s.step, doorbell.Cover(1, 1), s.sum, i)
		if err == nil && w.syncEach {
			err = s.queue.Sync(s.ctx)
		}
	}
	err = cmp.Or(err, s.queue.Sync(s.ctx))
	took := time.Since(start)

	result := make([]uint64, 1)
	err = cmp.Or(err, s.sum.Read(s.ctx, s.queue, result))
	return took, result[0], err
}

// peer is the process that runs peer.cu.
type peer struct {
	cmd      *exec.Cmd
	requests io.WriteCloser
	answers  *bufio.Reader
}

func startPeer(ctx context.Context) (*peer, error) {
	dir, err := os.MkdirTemp("", "doorbell-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, peerSources); err != nil {
		return nil, err
	}
	program := filepath.Join(dir, "peer")
	nvcc := exec.CommandContext(ctx, "nvcc", "-O3", "-arch=native", "-o", program, filepath.Join(dir, "peer.cu"))
	if out, err := nvcc.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the C++ side: %w\n%s", err, out)
	}

	p := &peer{cmd: exec.CommandContext(ctx, program)}
	p.cmd.Stderr = os.Stderr
	if p.requests, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.answers = bufio.NewReader(answers)
	return p, p.cmd.Start()
}

func (p *peer) do(w work) (took time.Duration, sum uint64, err error) {
	if _, err = fmt.Fprintln(p.requests, w.name, w.count); err == nil {
		_, err = fmt.Fscanln(p.answers, &took, &sum)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("the C++ side: %w", err)
	}
	return took, sum, nil
}

func (p *peer) close() {
	p.requests.Close()
	_ = p.cmd.Wait() // if it failed, do has said so
}

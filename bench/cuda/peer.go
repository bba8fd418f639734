//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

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

	p := &peer{cmd: exec.CommandContext(ctx, program, strconv.Itoa(huge), strconv.Itoa(large))}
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

func (p *peer) byStream(w *work, seed uint64) (outcome, error) { return p.ask(w, 0, seed) }
func (p *peer) byGraph(w *work, seed uint64) (outcome, error)  { return p.ask(w, 1, seed) }

func (p *peer) ask(w *work, graph int, seed uint64) (o outcome, err error) {
	if _, err = fmt.Fprintln(p.requests, w.name, graph, w.count, w.words, seed); err == nil {
		_, err = fmt.Fscanln(p.answers, &o.elapsed, &o.cpu, &o.result)
	}
	return o, err
}

func (p *peer) close() {
	p.requests.Close()
	_ = p.cmd.Wait() // if it failed, ask has said so
}

//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// deviceMemory is given to each GPU, since suites size their problems by it.
	deviceMemory = "6GiB"

	// maxOutput is how much of a test's output is kept. One that fails on every element may print gigabytes.
	maxOutput = 256 << 10
)

var errTimeLimit = errors.New("it ran out of time")

// command returns one that runs a program of the suite on the software GPU. Cancelling it kills all its processes.
func (r *run) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	path := filepath.Join(r.suite.dir, program)
	cmd := exec.CommandContext(ctx, r.Doorbell, slices.Concat(
		[]string{"exec", "--target", r.target, "--gpus", strconv.Itoa(max(r.suite.gpus, 1))}, r.Exec,
		[]string{"--", path}, args, r.suite.args)...)
	cmd.Dir = r.dir
	if len(r.suite.packages) == 0 {
		cmd.Dir = filepath.Dir(path) // A build tree has its kernels beside its programs.
	}
	cmd.Env = append([]string{"DOORBELL_MEMORY=" + deviceMemory}, os.Environ()...)
	for _, setting := range r.suite.env {
		cmd.Env = append(cmd.Env, strings.NewReplacer("{dir}", r.suite.dir, "{target}", r.target).Replace(setting))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// output returns what a program prints when it lists its tests.
func (r *run) output(ctx context.Context, program string, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, max(r.Limit, time.Minute), errTimeLimit)
	defer cancel()
	cmd := r.command(ctx, program, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("list the tests of %s: %w\n%s", program, cmp.Or(context.Cause(ctx), err), &stderr)
	}
	return out, err
}

// An ending is how a program has ended.
type ending struct {
	status error // nil for success, and errTimeLimit if it was killed for that
}

// follow runs a program, and gives each line that it prints to onLine, which reports whether a test has begun or ended.
// The time limit starts anew then.
func (r *run) follow(ctx context.Context, program string, args []string, onLine func([]byte) bool) (ending, error) {
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(r.Limit, func() { cancel(errTimeLimit) })
	defer timer.Stop()

	reader, writer := io.Pipe()
	cmd := r.command(limited, program, args...)
	cmd.Stdout, cmd.Stderr = writer, writer
	if err := cmd.Start(); err != nil {
		return ending{}, err
	}
	var status error
	go func() {
		if status = cmd.Wait(); errors.Is(status, exec.ErrWaitDelay) {
			status = nil
		}
		_ = cmd.Cancel() // for the children that it has left
		writer.Close()
	}()
	for lines := bufio.NewReaderSize(reader, maxOutput); ; {
		line, _, err := lines.ReadLine()
		if err != nil {
			return ending{cmp.Or(context.Cause(limited), status)}, ctx.Err()
		}
		if onLine(line) {
			timer.Reset(r.Limit)
		}
	}
}

// verdict is that of a test which the program has not finished.
func (e ending) verdict() verdict {
	if errors.Is(e.status, errTimeLimit) {
		return timedOut
	}
	return failed
}

// A transcript is the start and the end of a test's output.
type transcript struct{ head, tail []byte }

func (t *transcript) add(line []byte) {
	if len(t.head) < maxOutput/2 {
		t.head = append(append(t.head, line...), '\n')
		return
	}
	if t.tail = append(append(t.tail, line...), '\n'); len(t.tail) > maxOutput {
		t.tail = append(t.tail[:0], t.tail[len(t.tail)-maxOutput/2:]...)
	}
}

func (t *transcript) bytes() []byte { return slices.Concat(t.head, t.tail) }

// end adds how the program has ended, and returns all.
func (t *transcript) end(e ending) []byte {
	return fmt.Appendf(t.bytes(), "The program ended: %v\n", cmp.Or(e.status, errors.New("exit status 0")))
}

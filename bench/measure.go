package main

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// A runner runs kernels.cl: the software GPU, or a peer, which is an OpenCL CPU runtime to compare it with.
type runner interface {
	name() string
	prepare(w *workload) (job, error)
	close() error
}

// A job is a workload with its kernel and buffers on one runner.
type job interface {
	write(arg int, data buffer) error
	read(arg int, data buffer) error
	launch() error
	sync() error
	close() error
}

// measure returns the median time of a launch on each runner. It checks the results of the first launch, which
// compiles the kernel, and of one more after the timed ones.
func measure(w *workload, runners []runner, runs int) (medians []time.Duration, err error) {
	jobs := make([]job, 0, len(runners))
	defer func() {
		for _, j := range jobs {
			err = errors.Join(err, j.close())
		}
	}()
	for _, r := range runners {
		j, err := r.prepare(w)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name(), err)
		}
		jobs = append(jobs, j)
	}
	samples := make([][]time.Duration, len(jobs))
	verifyJob := func(i int) error { return verify(w, jobs[i]) }
	timeJob := func(i int) error {
		// Runtimes spin for a while after their work, which would be charged to whichever comes next.
		if _, err := timeLaunches(w, jobs[i]); err != nil {
			return err
		}
		elapsed, err := timeLaunches(w, jobs[i])
		samples[i] = append(samples[i], elapsed)
		return err
	}
	steps := slices.Repeat([]func(int) error{timeJob}, runs+2)
	steps[0], steps[runs+1] = verifyJob, verifyJob
	for _, step := range steps {
		for i, r := range runners {
			if err := step(i); err != nil {
				return nil, fmt.Errorf("%s: %w", r.name(), err)
			}
		}
	}
	for _, s := range samples {
		medians = append(medians, median(s))
	}
	return medians, nil
}

func median(samples []time.Duration) time.Duration {
	slices.Sort(samples)
	return (samples[(len(samples)-1)/2] + samples[len(samples)/2]) / 2
}

// verify runs a job once on fresh inputs, and checks its output.
func verify(w *workload, j job) error {
	for i, arg := range w.args {
		if data, ok := arg.(buffer); ok {
			if err := j.write(i, data); err != nil {
				return err
			}
		}
	}
	if err := errors.Join(j.launch(), j.sync()); err != nil || w.check == nil {
		return err
	}
	last := len(w.args) - 1
	got := make(buffer, len(w.args[last].(buffer)))
	if err := j.read(last, got); err != nil {
		return err
	}
	for i, word := range got {
		if err := w.check(i, word); err != nil {
			return fmt.Errorf("wrong result at word %d: %w", i, err)
		}
	}
	return nil
}

func timeLaunches(w *workload, j job) (time.Duration, error) {
	launches := max(w.launches, 1)
	start := time.Now()
	for i := range launches {
		if err := j.launch(); err != nil {
			return 0, err
		}
		if w.syncEach || i == launches-1 {
			if err := j.sync(); err != nil {
				return 0, err
			}
		}
	}
	return time.Since(start) / time.Duration(launches), nil
}

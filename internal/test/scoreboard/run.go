//go:build linux

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A framework is the way in which a suite's programs list and run their tests.
type framework interface {
	list(ctx context.Context, r *run, program string) ([]string, error)

	// run gives r.record a result for each test.
	run(ctx context.Context, r *run, program string, names []string) error
}

type test struct{ Program, Name string }

type verdict string

const (
	passed   verdict = "passed"
	skipped  verdict = "skipped"
	failed   verdict = "failed"
	timedOut verdict = "timed out"
)

type result struct {
	test
	Verdict verdict
	Seconds float64
	Log     string `json:",omitempty"` // the file with its output, unless it passed or was skipped
}

// A run is one suite on one target.
type run struct {
	*options
	suite  suite
	target string
	dir    string

	mu      sync.Mutex
	results map[test]result
	journal *os.File
}

func (r *run) score(ctx context.Context) (score, error) {
	if err := r.openJournal(); err != nil {
		return score{}, err
	}
	defer r.journal.Close()
	order, err := r.order(ctx)
	if err != nil {
		return score{}, err
	}
	s := score{suite: r.suite.name, target: r.target}
	for len(order) > 0 && s.ran() < r.Count {
		// Draw as many as are missing, and more for the share that has been skipped.
		n := (r.Count - s.ran()) * min((len(s.results)+1)/(s.ran()+1), 20)
		drawn := order[:min(n, len(order))]
		order = order[len(drawn):]
		if err := r.runAll(ctx, drawn); err != nil {
			return score{}, err
		}
		for _, t := range drawn {
			s.results = append(s.results, r.results[t])
		}
	}
	return s, nil
}

// openJournal opens the file that has a line for each result.
func (r *run) openJournal() (err error) {
	if !r.Resume {
		if err := os.RemoveAll(r.dir); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(r.dir, 0o777); err != nil {
		return err
	}
	r.journal, err = os.OpenFile(filepath.Join(r.dir, "results.json"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	r.results = map[test]result{}
	for lines := json.NewDecoder(r.journal); ; {
		var old result
		switch err := lines.Decode(&old); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%s: %w", r.journal.Name(), err)
		case old.Verdict == passed || old.Verdict == skipped:
			r.results[old.test] = old
		}
	}
}

// order returns the suite's tests in the order in which they are drawn.
func (r *run) order(ctx context.Context) ([]test, error) {
	programs := r.programs()
	var tests []test
	err := each(ctx, r.Jobs, programs, func(ctx context.Context, program string) error {
		names, err := r.suite.framework.list(ctx, r, program)
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, name := range names {
			if r.suite.leaveOut == nil || !r.suite.leaveOut.MatchString(name) {
				tests = append(tests, test{program, name})
			}
		}
		return err
	})
	if err == nil && len(tests) == 0 {
		err = fmt.Errorf("there are no tests in %s", r.suite.dir)
	}
	return shuffle(tests, r.Seed, func(t test) (group, key string) {
		switch {
		case r.suite.group != nil:
			return r.suite.group.FindString(t.Name), t.Name
		case len(programs) > 1:
			return t.Program, t.Name
		}
		group, _, _ = strings.Cut(t.Name, ".")
		return group, t.Name
	}), err
}

// programs returns paths within the suite's directory.
func (r *run) programs() (programs []string) {
	for _, pattern := range r.suite.programs {
		paths, _ := fs.Glob(os.DirFS(r.suite.dir), pattern)
		for _, path := range paths {
			info, err := os.Stat(filepath.Join(r.suite.dir, path))
			if err == nil && info.Mode().IsRegular() && info.Mode()&0o100 != 0 {
				programs = append(programs, path)
			}
		}
	}
	return programs
}

func (r *run) runAll(ctx context.Context, tests []test) error {
	tests = slices.DeleteFunc(slices.Clone(tests), func(t test) bool { return r.results[t].Verdict != "" })
	names := map[string][]string{}
	for _, t := range tests {
		names[t.Program] = append(names[t.Program], t.Name)
	}
	type batch struct {
		program string
		names   []string
	}
	var batches []batch
	for _, program := range slices.Sorted(maps.Keys(names)) {
		for chunk := range slices.Chunk(names[program], (len(tests)+r.Jobs-1)/r.Jobs) {
			batches = append(batches, batch{program, chunk})
		}
	}
	return each(ctx, r.Jobs, batches, func(ctx context.Context, b batch) error {
		return r.suite.framework.run(ctx, r, b.program, b.names)
	})
}

func each[T any](ctx context.Context, jobs int, items []T, f func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(jobs)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return f(ctx, item)
		})
	}
	return group.Wait()
}

// record keeps a result, and the output of a test that went wrong.
func (r *run) record(t test, v verdict, took time.Duration, output []byte) error {
	got := result{test: t, Verdict: v, Seconds: took.Round(time.Millisecond).Seconds()}
	if v == failed || v == timedOut {
		got.Log = filepath.Join(r.dir, fmt.Sprintf("%.4x.log", sha256.Sum256([]byte(t.Program+t.Name))))
		fmt.Fprintf(os.Stderr, "%s on %s: %s %s %s; see %s\n", r.suite.name, r.target, t.Program, t.Name, v, got.Log)
		if err := os.WriteFile(got.Log, output, 0o666); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.results[t] = got
	return json.NewEncoder(r.journal).Encode(got)
}

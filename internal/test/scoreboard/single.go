//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// single is a framework whose programs do not say when a test begins, so that each test gets a process of its own.
type single struct {
	names func(ctx context.Context, r *run, program string) ([]string, error)
	args  func(name string) []string

	// A program that ends well must also print one of these. So one that runs nothing has not passed.
	passed, skipped *regexp.Regexp
}

func (s single) list(ctx context.Context, r *run, program string) ([]string, error) {
	return s.names(ctx, r, program)
}

func (s single) run(ctx context.Context, r *run, program string, names []string) error {
	for _, name := range names {
		var output transcript
		started := time.Now()
		end, err := r.follow(ctx, program, s.args(name), func(line []byte) bool { output.add(line); return false })
		if err != nil {
			return err
		}
		v := end.verdict()
		switch text := output.bytes(); {
		case end.status != nil:
		case s.skipped.Match(text):
			v = skipped
		case s.passed.Match(text):
			v = passed
		}
		if err := r.record(test{program, name}, v, time.Since(started), output.end(end)); err != nil {
			return err
		}
	}
	return nil
}

// thrust is Thrust's own framework.
var thrust = single{
	names: func(ctx context.Context, r *run, program string) ([]string, error) {
		out, err := r.output(ctx, program, "--list")
		return lines(out), err
	},
	args:    func(name string) []string { return []string{"--device=0", name} },
	passed:  regexp.MustCompile(`0 failures, 0 known failures, 0 errors, and [1-9]\d* passes`),
	skipped: regexp.MustCompile(`0 failures, [1-9]\d* known failures`),
}

// ggml is llama.cpp's test-backend-ops.
var ggml = single{
	names: func(ctx context.Context, r *run, program string) (names []string, err error) {
		out, err := r.output(ctx, program, "support", "--output", "csv")
		if err != nil {
			return nil, err
		}
		rows, err := csv.NewReader(bytes.NewReader(out)).ReadAll()
		const op, parameters, supported = 1, 2, 4
		for _, row := range rows {
			if len(row) > supported && row[supported] == "1" {
				names = append(names, row[op]+"("+row[parameters]+")")
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(names))), err
	},
	args:    func(name string) []string { return []string{"test", "-o", name} },
	passed:  regexp.MustCompile(`[1-9]\d*/\d+ tests passed`),
	skipped: regexp.MustCompile(`\b0/0 tests passed`),
}

var catchEscapes = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `[`, `\[`, `]`, `\]`)

// catch is Catch2, as hip-tests uses it.
var catch = single{
	names: func(ctx context.Context, r *run, program string) ([]string, error) {
		const flag = "--list-test-names-only"
		if code, err := os.ReadFile(filepath.Join(r.suite.dir, program)); !bytes.Contains(code, []byte(flag)) {
			return nil, err // It is a helper of the tests.
		}
		out, err := r.output(ctx, program, flag)
		if len(out) > 0 {
			err = nil // The exit status is the number of tests.
		}
		return lines(out), err
	},
	args:    func(name string) []string { return []string{catchEscapes.Replace(name)} },
	passed:  regexp.MustCompile(`All tests passed|test cases: +\d+ \| +\d+ passed`),
	skipped: regexp.MustCompile(`HIP_SKIP_THIS_TEST|No tests ran`),
}

func lines(out []byte) []string {
	return strings.FieldsFunc(string(out), func(r rune) bool { return r == '\n' })
}

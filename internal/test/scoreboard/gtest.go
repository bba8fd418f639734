//go:build linux

package main

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
)

// gtest is GoogleTest. One process runs many tests, since some programs take seconds to start.
type gtest struct{}

var (
	gtestSuite = regexp.MustCompile(`^(\S+\.)(\s+#.*)?$`)
	gtestCase  = regexp.MustCompile(`^  (\S+)`)
	gtestEvent = regexp.MustCompile(`\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)`)

	gtestVerdicts = map[string]verdict{"OK": passed, "FAILED": failed, "SKIPPED": skipped}
)

func (gtest) list(ctx context.Context, r *run, program string) (names []string, err error) {
	out, err := r.output(ctx, program, "--gtest_list_tests")
	var suite string
	for line := range strings.Lines(string(out)) {
		line = strings.TrimSuffix(line, "\n")
		if m := gtestCase.FindStringSubmatch(line); m != nil {
			if suite != "" && !strings.Contains(suite+m[1], "DISABLED_") {
				names = append(names, suite+m[1])
			}
		} else if m := gtestSuite.FindStringSubmatch(line); m != nil {
			suite = m[1]
		}
	}
	return names, err
}

func (g gtest) run(ctx context.Context, r *run, program string, names []string) (err error) {
	for len(names) > 0 && err == nil {
		names, err = g.runOnce(ctx, r, program, slices.Clone(names))
	}
	return err
}

// runOnce starts the program, and returns the tests that it did not get to. Those are fewer than it was given.
func (gtest) runOnce(ctx context.Context, r *run, program string, left []string) ([]string, error) {
	var (
		current, last string
		started       time.Time
		output        transcript
		anyFailed     bool
		recordErr     error
	)
	record := func(name string, v verdict, output []byte) {
		recordErr = cmp.Or(recordErr, r.record(test{program, name}, v, time.Since(started), output))
		left = slices.DeleteFunc(left, func(n string) bool { return n == name })
		current, last, anyFailed = "", name, anyFailed || v == failed
	}
	started = time.Now()
	args := []string{"--gtest_color=no", "--gtest_filter=" + strings.Join(left, ":")}
	end, err := r.follow(ctx, program, args, func(line []byte) bool {
		m := gtestEvent.FindSubmatch(line)
		begins := m != nil && string(m[1]) == "RUN" && slices.Contains(left, string(m[2]))
		if begins {
			current, started, output = string(m[2]), time.Now(), transcript{}
		}
		output.add(line)
		ends := m != nil && !begins && string(m[2]) == current
		if ends {
			record(current, gtestVerdicts[string(m[1])], output.bytes())
		}
		return begins || ends
	})
	switch {
	case err != nil:
	case current != "":
		record(current, end.verdict(), output.end(end))
	case last == "": // It never began.
		record(left[0], end.verdict(), output.end(end))
	case end.status != nil && !anyFailed: // It went wrong afterwards, as at exit.
		record(last, end.verdict(), output.end(end))
	}
	return left, cmp.Or(err, recordErr)
}

//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"time"
)

// A score is the results of a run.
type score struct {
	suite, target string
	results       []result
}

func (s score) count(v verdict) (n int) {
	for _, r := range s.results {
		if r.Verdict == v {
			n++
		}
	}
	return n
}

func (s score) ran() int { return len(s.results) - s.count(skipped) }

// unexplained returns the failures that are not known to be the suite's own.
func (s score) unexplained() (results []result) {
	for _, r := range s.results {
		if r.Verdict == failed && causeOf(s.suite, r) == "" {
			results = append(results, r)
		}
	}
	return results
}

func printScores(w io.Writer, scores []score) {
	fmt.Fprintln(w, "| Suite | Target | Ran | Passed | Failed, explained | Failed | Out of time | Time |")
	fmt.Fprintln(w, "|---|---|---|---|---|---|---|---|")
	for _, s := range scores {
		var seconds float64
		for _, r := range s.results {
			seconds += r.Seconds
		}
		ours := len(s.unexplained())
		fmt.Fprintf(w, "| %s | %s | %d | %d | %d | %d | %d | %v |\n", s.suite, s.target, s.ran(), s.count(passed),
			s.count(failed)-ours, ours, s.count(timedOut), time.Duration(seconds)*time.Second)
	}
}

// One test in this many may run out of time.
const testsPerTimeout = 50

func judge(scores []score) error {
	var errs []error
	for _, s := range scores {
		for _, r := range s.unexplained() {
			errs = append(errs, fmt.Errorf("%s on %s: %s failed; see %s", s.suite, s.target, r.Name, r.Log))
		}
		if late := s.count(timedOut); late*testsPerTimeout > s.ran() {
			errs = append(errs, fmt.Errorf("%s on %s: %d of %d tests ran out of time", s.suite, s.target, late, s.ran()))
		}
		if s.ran() == 0 {
			errs = append(errs, fmt.Errorf("%s on %s: every test was skipped", s.suite, s.target))
		}
	}
	return errors.Join(errs...)
}

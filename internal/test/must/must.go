// Package must ends a test on an error that it cannot go on from.
package must

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"
)

// OK fails the test at once if err is not nil.
//
//nolint:thelper // Benchmarks call it in their loops, and Helper takes a lock and walks the stack.
func OK(tb testing.TB, err error) {
	if err != nil {
		tb.Helper()
		tb.Fatal(err)
	}
}

// Do panics if err is not nil. Unlike [OK], it may be called on any goroutine.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get returns the result of a call, and panics if the call failed.
func Get[T any](result T, err error) T {
	Do(err)
	return result
}

// Fail ends the test unless err is of a kind, and checks that its message has each of some words.
func Fail(tb testing.TB, err, kind error, words ...string) {
	tb.Helper()
	if !errors.Is(err, kind) {
		tb.Fatalf("got error %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			tb.Errorf("%q does not mention %q", err, word)
		}
	}
}

// ReadFile returns a file's contents, or fails the test.
func ReadFile(tb testing.TB, path string) []byte {
	tb.Helper()
	data, err := os.ReadFile(path)
	OK(tb, err)
	return data
}

// Eventually polls until a condition holds, and fails the test if ctx ends first.
func Eventually(ctx context.Context, tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for !holds() {
		if ctx.Err() != nil {
			tb.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(100 * time.Microsecond)
	}
}

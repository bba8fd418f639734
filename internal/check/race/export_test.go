package race

import "testing"

// LimitShadow holds for the detectors that are made until the test ends.
func LimitShadow(tb testing.TB, pages int64) {
	tb.Helper()
	usual := maxPages
	maxPages = func() int64 { return pages }
	tb.Cleanup(func() { maxPages = usual })
}

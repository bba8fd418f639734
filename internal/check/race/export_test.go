package race

import "testing"

// LimitHistory holds for the detectors that are made until the test ends.
func LimitHistory(tb testing.TB, pages int64) {
	tb.Helper()
	usual := maxPages
	maxPages = func() int64 { return pages }
	tb.Cleanup(func() { maxPages = usual })
}

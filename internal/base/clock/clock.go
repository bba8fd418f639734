// Package clock is a monotonic clock that is good to well under a microsecond on every system.
package clock

import "time"

// Now returns the time since some moment in the past. It is never zero, which in HSA's signals means no time.
func Now() time.Duration { return elapsed() + 1 }

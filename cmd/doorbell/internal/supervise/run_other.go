//go:build !linux

package supervise

import "errors"

// Run needs Linux.
func Run(string, []string, []string, func()) (int, error) { return 0, errors.ErrUnsupported }

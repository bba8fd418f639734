//go:build !linux

package main

import "regexp"

// openPeers finds none: OpenCL is loaded on Linux only.
func openPeers(*regexp.Regexp) ([]runner, error) { return nil, nil }

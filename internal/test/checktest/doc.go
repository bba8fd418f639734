// Package checktest tests the checks end to end, with Go programs. Each bug must be reported, and the same program with
// the bug fixed must give no false positive.
package checktest

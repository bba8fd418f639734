// Package platformtest tests the library in a static binary, and in a process that is denied executable memory.
package platformtest

// Package checktest holds faulty Go programs that the checks must report, each with a twin that they must not.
package checktest

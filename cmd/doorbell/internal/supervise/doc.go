// Package supervise runs a program as a child, while seeming to be that program to whoever signals or waits for it.
package supervise

//go:build !linux

package protocol

func onSIGUSR1(func()) (stop func()) { return nil }

func sleepingThreads(func(thread uint64) bool, []*waiter) string { return "" }

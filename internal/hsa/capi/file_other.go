//go:build !unix

package capi

func fileSize(int32) (uint64, bool) { return 0, false }

func readFile(int32, []byte, int64) bool { return false }

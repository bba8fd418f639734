//go:build !linux

package soft

func machineMemory() uint64 { return fallbackMemory }

func adviseHugePages([]byte, bool) {}

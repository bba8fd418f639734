// Package cgroup reads the limits that a container, or any other Linux control group, sets on the process.
//
// It knows cgroup v1 and v2. Groups nest, so the limit is the smallest from the process's own group up to the root.
// Cpusets are not here: they narrow the affinity mask, which runtime.NumCPU reads.
package cgroup

import (
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Memory returns how many bytes the process may use, or zero if no group limits that.
func Memory() uint64 { return memory(os.DirFS("/")) }

// Cores returns the CPU quota, rounded up to whole cores, or zero if there is none. GOMAXPROCS heeds only the quota of
// the process's own group, and is at least 2.
func Cores() int { return cores(os.DirFS("/")) }

// noMemoryLimit is below what v1 shows for no limit, which is 2⁶³ rounded down to a page.
const noMemoryLimit = 1 << 62

func memory(root fs.FS) uint64 {
	least := uint64(noMemoryLimit)
	for _, dir := range groups(root, "memory") {
		// In v1 the statistics also tell of the groups above a container's, which it cannot see.
		_, inherited, _ := strings.Cut(read(root, dir, "memory.stat"), "hierarchical_memory_limit ")
		for _, text := range []string{read(root, dir, "memory.max"), read(root, dir, "memory.limit_in_bytes"), inherited} {
			if limit, ok := firstNumber(text); ok {
				least = min(least, limit)
			}
		}
	}
	if least == noMemoryLimit {
		return 0
	}
	return least
}

func cores(root fs.FS) int {
	least := uint64(math.MaxInt32)
	for _, dir := range groups(root, "cpu") {
		quotaText, periodText, isV2 := strings.Cut(read(root, dir, "cpu.max"), " ")
		if !isV2 {
			quotaText, periodText = read(root, dir, "cpu.cfs_quota_us"), read(root, dir, "cpu.cfs_period_us")
		}
		quota, limited := firstNumber(quotaText)
		if period, ok := firstNumber(periodText); limited && ok {
			least = min(least, (quota-1)/period+1)
		}
	}
	if least == math.MaxInt32 {
		return 0
	}
	return int(least)
}

// read returns "" for a file that is not there, as those of the other version are not.
func read(root fs.FS, dir, name string) string {
	text, _ := fs.ReadFile(root, path.Join(".", dir, name))
	return string(text)
}

// firstNumber reads the positive number on a text's first line. No limit is written "max" in v2, and -1 in v1.
func firstNumber(text string) (uint64, bool) {
	line, _, _ := strings.Cut(text, "\n")
	n, err := strconv.ParseUint(line, 10, 64)
	return n, err == nil && n > 0
}

// groups returns the directories of the process's group and of those above it, in every hierarchy that may have a
// controller.
func groups(root fs.FS, controller string) (dirs []string) {
	own := map[string]string{} // by the type of the file system
	for line := range strings.Lines(read(root, "proc/self", "cgroup")) {
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(fields) < 3:
		case fields[1] == "":
			own["cgroup2"] = fields[2]
		case listed(fields[1], controller):
			own["cgroup"] = fields[2]
		}
	}
	for line := range strings.Lines(read(root, "proc/self", "mountinfo")) {
		// ID PARENT DEVICE ROOT MOUNT-POINT OPTIONS... - TYPE SOURCE CONTROLLERS
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 2 {
			continue
		}
		group, ok := own[system[0]]
		if !ok || system[0] == "cgroup" && !listed(system[len(system)-1], controller) {
			continue
		}
		// A container's mount may show only a part of the hierarchy, and the group may lie outside it.
		below, inside := strings.CutPrefix(group+"/", strings.TrimSuffix(unescape(mount[3]), "/")+"/")
		if !inside || slices.Contains(strings.Split(below, "/"), "..") {
			continue
		}
		dir := unescape(mount[4])
		dirs = append(dirs, dir)
		for name := range strings.FieldsFuncSeq(below, func(r rune) bool { return r == '/' }) {
			dir = path.Join(dir, name)
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func listed(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// unescape undoes the escapes of a path in mountinfo.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

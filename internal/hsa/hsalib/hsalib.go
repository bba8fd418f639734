// Package hsalib finds or builds the library of cmd/libhsa, and makes the environment in which programs load it, for
// doorbell exec. Start at Find and Environment.
package hsalib

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/doorbell/doorbell/internal/hsa/capi"
)

// The files of the library, which lie in one directory.
const (
	Name      = "libhsa-runtime64.so.1"
	plainName = "libhsa-runtime64.so" // a link, for LLVM and for linkers
	coreName  = "libhsa-runtime64-core.so"
	probeName = "libhsa-runtime64-rocminfo.so"
)

// Find returns the directory of the library: that of the running command if it is there, else one in the user's cache.
// If it has to build the library there, it calls building first.
func Find(ctx context.Context, building func(dir string)) (string, error) {
	if runtime.GOOS != "linux" {
		return "", fmt.Errorf("ROCm programs need Linux, not %s", runtime.GOOS)
	}
	if command, err := os.Executable(); err == nil && exists(filepath.Dir(command), Name) {
		dir := filepath.Dir(command)
		if !exists(dir, coreName) {
			return "", fmt.Errorf("%s has %s but not %s, which goes with it", dir, Name, coreName)
		}
		return dir, nil
	}
	key, err := sourceKey(ctx)
	if err != nil {
		return "", err
	}
	return findOrBuild(ctx, "libhsa-"+key, building, Build)
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

// System is the GPUs that a program is to see.
type System struct {
	Target string
	GPUs   int
}

const (
	skipAbortVariable = "HIP_SKIP_ABORT_ON_GPU_ERROR"
	poolHeapVariable  = "DEBUG_HIP_MEM_POOL_VMHEAP"
)

// Environment returns env with what makes a program and its children use the library in dir.
func Environment(env []string, dir string, system System) ([]string, error) {
	dir, err := loadable(dir)
	if err != nil {
		return nil, err
	}
	e := environment(slices.Clone(env))
	// Preloading beats a program's own run path. The path is for those that drop the one variable but not the other.
	e.add("LD_PRELOAD", filepath.Join(dir, Name), false)
	e.add("LD_LIBRARY_PATH", dir, true)
	// AddressSanitizer refuses to start after a preloaded library, in case that replaces malloc. This one does not.
	e.add("ASAN_OPTIONS", "verify_asan_link_order=0", true)
	// HIP 7 goes on after a kernel's fault unless core files are on, and a test that ignores statuses would pass.
	e.set(skipAbortVariable, cmp.Or(e.get(skipAbortVariable), "0"))
	// HIP 7 would carve the buffers of hipMallocAsync from one mapping, where an overrun cannot be seen.
	e.set(poolHeapVariable, cmp.Or(e.get(poolHeapVariable), "0"))
	e.set(capi.TargetVariable, system.Target)
	e.set(capi.GPUsVariable, strconv.Itoa(system.GPUs))
	if list, err := targetList(system); err == nil {
		e.set("ROCM_TARGET_LST", list)
	}
	// Kernels run without these files, so a machine with no room for them is no error.
	tree, _ := driverFiles(system, e.get)
	e.set(sysfsVariable, tree)
	return e, nil
}

type environment []string

func (e *environment) get(name string) string {
	for _, entry := range slices.Backward(*e) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e *environment) set(name, value string) {
	*e = slices.DeleteFunc(*e, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	*e = append(*e, name+"="+value)
}

// add puts an item at the start or the end of a list that colons separate.
func (e *environment) add(name, item string, first bool) {
	switch old := e.get(name); {
	case old == "":
		e.set(name, item)
	case slices.Contains(strings.Split(old, ":"), item):
	case first:
		e.set(name, item+":"+old)
	default:
		e.set(name, old+":"+item)
	}
}

// separators are what the dynamic linker splits or expands its variables at. It has no way to quote them.
const separators = " \t\n:;$"

// loadable returns dir, or a directory of links to it if its path cannot be told to the dynamic linker or it lacks the
// plain name.
func loadable(dir string) (string, error) {
	if !strings.ContainsAny(dir, separators) && exists(dir, plainName) {
		return dir, nil
	}
	root, err := writableRoot(separators)
	if err != nil {
		return "", err
	}
	links := filepath.Join(root, fmt.Sprintf("links-%.8x", sha256.Sum256([]byte(dir))))
	if err := os.MkdirAll(links, 0o755); err != nil {
		return "", err
	}
	for _, name := range []string{Name, plainName} {
		link, library := filepath.Join(links, name), filepath.Join(dir, Name)
		if target, _ := os.Readlink(link); target == library {
			continue
		}
		temp := link + "." + rand.Text()
		if err := errors.Join(os.Symlink(library, temp), os.Rename(temp, link)); err != nil {
			return "", err
		}
	}
	return links, nil
}

// targetList returns a file from which rocm_agent_enumerator, and so hipcc and CMake, learn of the GPUs.
func targetList(system System) (string, error) {
	root, err := writableRoot("")
	if err != nil {
		return "", err
	}
	processor, _, _ := strings.Cut(system.Target, ":")
	path := filepath.Join(root, fmt.Sprintf("targets-%s-%d.lst", processor, system.GPUs))
	list := []byte(strings.Repeat(processor+"\n", system.GPUs))
	if holds(path, list) {
		return path, nil
	}
	temp := path + "." + strconv.Itoa(os.Getpid())
	if err := os.WriteFile(temp, list, 0o644); err != nil {
		return "", err
	}
	return path, os.Rename(temp, path)
}

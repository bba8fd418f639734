package hsalib

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/doorbell/doorbell/internal/hsa/capi"
	"github.com/doorbell/doorbell/internal/hsa/kfd"
)

// sysfsVariable names the directory from which the library serves the kernel driver's files.
const sysfsVariable = "DOORBELL_SYSFS"

// The cache holds a tree of those files for each system that was lately asked for.
const (
	treePrefix = "sysfs-"
	maxTrees   = 64
)

// driverFiles returns the directory that describes the system as the kernel driver would. Its path has no links, so
// the library can recognize it in what realpath returns.
func driverFiles(system System, getenv func(string) string) (string, error) {
	nodes, err := capi.Topology(system.Target, system.GPUs, getenv)
	if err != nil {
		return "", err
	}
	dir, err := findOrWrite(kfd.Describe(kfd.ThisHost(), nodes))
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// findOrWrite returns the directory of a tree in the cache, which it writes if it is missing or damaged.
func findOrWrite(tree kfd.Tree) (string, error) {
	name := fmt.Sprintf("%s%.8x", treePrefix, sha256.Sum256(fmt.Appendf(nil, "%#v", tree))) // fmt sorts the keys
	for root := range roots {
		if dir := filepath.Join(root, name); holdsTree(dir, tree) {
			_ = os.Chtimes(dir, time.Time{}, time.Now())
			return dir, nil
		}
	}

	root, err := writableRoot("")
	if err != nil {
		return "", err
	}
	unlock, err := lock(context.Background(), filepath.Join(root, "sysfs.lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	dir := filepath.Join(root, name)
	if holdsTree(dir, tree) {
		return dir, nil
	}
	trimTrees(root)
	draft, err := os.MkdirTemp(root, treePrefix+"draft-") // trimmed like any tree, if this process is killed
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := errors.Join(writeTree(draft, tree), os.Chmod(draft, 0o755), os.RemoveAll(dir)); err != nil {
		return "", err
	}
	return dir, os.Rename(draft, dir)
}

func holdsTree(dir string, tree kfd.Tree) bool {
	for name, file := range tree {
		switch path := filepath.Join(dir, name); {
		case file.Directory:
			if !exists(path) {
				return false
			}
		case file.Link != "":
			if target, _ := os.Readlink(path); target != file.Link {
				return false
			}
		case !holds(path, []byte(file.Text)):
			return false
		}
	}
	return true
}

func writeTree(dir string, tree kfd.Tree) error {
	for name, file := range tree {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		switch {
		case err != nil:
		case file.Directory:
			err = os.MkdirAll(path, 0o755)
		case file.Link != "":
			err = os.Symlink(file.Link, path)
		case file.Writable:
			err = os.WriteFile(path, []byte(file.Text), 0o644)
		default:
			err = os.WriteFile(path, []byte(file.Text), 0o444)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// trimTrees makes room for one more tree, at the cost of those that were used longest ago.
func trimTrees(root string) {
	entries, _ := os.ReadDir(root)
	var trees []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), treePrefix) {
			trees = append(trees, info)
		}
	}
	slices.SortFunc(trees, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, tree := range trees[min(len(trees), maxTrees-1):] {
		_ = os.RemoveAll(filepath.Join(root, tree.Name()))
	}
}

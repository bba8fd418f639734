package hsalib

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// unusedFor is how long a build stays in the cache without being used, as in the go command's.
const unusedFor = 5 * 24 * time.Hour

// roots returns where the cache may be, best first. Those in shared places are made at once, and checked.
func roots(yield func(string) bool) {
	if dir, err := os.UserCacheDir(); err == nil && filepath.IsAbs(dir) && !yield(filepath.Join(dir, "doorbell")) {
		return
	}
	for _, shared := range slices.Compact([]string{os.TempDir(), "/tmp"}) {
		dir := filepath.Join(shared, fmt.Sprintf("doorbell-%d", os.Getuid()))
		_ = os.Mkdir(dir, 0o700) // what counts is whether it is ours now
		if filepath.IsAbs(dir) && isPrivate(dir) && !yield(dir) {
			return
		}
	}
}

func writableRoot(suits func(string) bool) (string, error) {
	for root := range roots {
		if suits(root) && makeWritable(root) {
			return root, nil
		}
	}
	return "", errors.New("there is no directory to keep the library in; set XDG_CACHE_HOME to one that can be written")
}

func makeWritable(dir string) bool { return os.MkdirAll(dir, 0o755) == nil && isWritable(dir) }

func findInCache(ctx context.Context, building func(dir string)) (string, error) {
	key, err := sourceKey(ctx)
	if err != nil {
		return "", err
	}
	name := "libhsa-" + key
	for root := range roots {
		if dir := filepath.Join(root, name); isComplete(dir) {
			_ = os.Chtimes(dir, time.Time{}, time.Now()) // a cache that is read-only is not trimmed either
			return dir, nil
		}
	}

	root, err := writableRoot(func(string) bool { return true })
	if err != nil {
		return "", err
	}
	unlock, err := lock(ctx, filepath.Join(root, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	dir := filepath.Join(root, name)
	if isComplete(dir) {
		return dir, nil
	}
	trim(root)

	// The directory appears whole or not at all, so those who find it need no lock.
	building(dir)
	draft, err := os.MkdirTemp(root, "libhsa-draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draft)
	if err := Build(ctx, draft); err != nil {
		return "", err
	}
	return dir, errors.Join(os.Chmod(draft, 0o755), os.RemoveAll(dir), os.Rename(draft, dir))
}

func isComplete(dir string) bool { return exists(dir, Name) && exists(dir, coreName) }

func trim(root string) {
	builds, _ := os.ReadDir(root)
	for _, build := range builds {
		ours, _ := filepath.Match("libhsa-*", build.Name())
		if info, err := build.Info(); ours && err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.RemoveAll(filepath.Join(root, build.Name()))
		}
	}
}

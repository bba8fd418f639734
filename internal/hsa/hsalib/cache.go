package hsalib

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

// writableRoot returns the first of the roots that can be written, and whose path has none of the forbidden characters.
func writableRoot(forbidden string) (string, error) {
	for root := range roots {
		if !strings.ContainsAny(root, forbidden) && makeWritable(root) {
			return root, nil
		}
	}
	return "", errors.New("there is no directory to keep the library in; set XDG_CACHE_HOME to one that can be written")
}

func makeWritable(dir string) bool { return os.MkdirAll(dir, 0o755) == nil && isWritable(dir) }

// findOrBuild returns the directory of that name in the cache, which it builds if it is missing or damaged.
func findOrBuild(
	ctx context.Context, name string, building func(dir string), build func(ctx context.Context, dir string) error,
) (string, error) {
	for root := range roots {
		if dir := filepath.Join(root, name); isIntact(dir) {
			_ = os.Chtimes(dir, time.Time{}, time.Now()) // a cache that is read-only is not trimmed either
			return dir, nil
		}
	}

	root, err := writableRoot("")
	if err != nil {
		return "", err
	}
	unlock, err := lock(ctx, filepath.Join(root, "lock"))
	if err != nil {
		return "", err
	}
	defer unlock()
	dir := filepath.Join(root, name)
	if isIntact(dir) {
		return dir, nil
	}
	trim(root)

	building(dir)
	temp, err := os.MkdirTemp(root, "libhsa-draft-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	if err := build(ctx, temp); err != nil {
		return "", err
	}
	return dir, publish(temp, dir)
}

// manifestName is the file that says what a build in the cache was like when it was made.
const manifestName = "manifest"

// describe returns the manifest of what is in dir now. It looks for accidents, so a quick CRC serves.
func describe(dir string) ([]byte, error) {
	var manifest []byte
	for _, name := range []string{Name, coreName, probeName} {
		file, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		sum := crc32.NewIEEE()
		size, err := io.Copy(sum, file)
		if err := errors.Join(err, file.Close()); err != nil {
			return nil, err
		}
		manifest = fmt.Appendf(manifest, "%s %d %08x\n", name, size, sum.Sum32())
	}
	target, err := os.Readlink(filepath.Join(dir, plainName))
	return fmt.Appendf(manifest, "%s -> %s\n", plainName, target), err
}

func isIntact(dir string) bool {
	now, err := describe(dir)
	return err == nil && holds(filepath.Join(dir, manifestName), now)
}

func holds(path string, content []byte) bool {
	found, err := os.ReadFile(path)
	return err == nil && bytes.Equal(found, content)
}

// publish moves a build to its place, file by file, so a running program that has yet to load the core never misses it.
// Those who look meanwhile find no match with the manifest, and wait for the lock.
func publish(temp, dir string) error {
	manifest, err := describe(temp)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(temp, manifestName), manifest, 0o644); err != nil {
		return err
	}
	if !makeWritable(dir) {
		if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
			return err
		}
	}
	for _, name := range []string{coreName, probeName, Name, plainName, manifestName} {
		if err := os.Rename(filepath.Join(temp, name), filepath.Join(dir, name)); err != nil {
			return fmt.Errorf("%w; remove %s", err, dir)
		}
	}
	return nil
}

func trim(root string) {
	builds, _ := os.ReadDir(root)
	for _, build := range builds {
		ours, _ := filepath.Match("libhsa-*", build.Name())
		if info, err := build.Info(); ours && err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.RemoveAll(filepath.Join(root, build.Name()))
		}
	}
}

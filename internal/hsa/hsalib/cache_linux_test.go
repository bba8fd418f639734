package hsalib

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestDamagedBuildIsReplacedOnce(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	files := []string{Name, coreName, probeName}
	var builds atomic.Int32
	build := func(_ context.Context, dir string) (err error) {
		builds.Add(1)
		for _, name := range files {
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o755))
		}
		return errors.Join(err, os.Symlink(Name, filepath.Join(dir, plainName)))
	}
	find := func(t *testing.T) string {
		dir := must.Get(findOrBuild(t.Context(), "libhsa-key", func(string) {}, build))
		for _, name := range files {
			if !holds(filepath.Join(dir, name), []byte(name)) || !holds(filepath.Join(dir, plainName), []byte(Name)) {
				t.Errorf("%s or the link is damaged", name)
			}
		}
		return dir
	}
	dir := find(t)
	for name, damage := range map[string]func(path string) error{
		"missing":   os.Remove,
		"truncated": func(path string) error { return os.Truncate(path, 3) },
		"changed": func(path string) error {
			info := must.Get(os.Stat(path))
			zeros := make([]byte, info.Size())
			return errors.Join(os.WriteFile(path, zeros, 0), os.Chtimes(path, info.ModTime(), info.ModTime()))
		},
	} {
		for _, file := range append(files, plainName, manifestName) {
			t.Run(name+"/"+file, func(t *testing.T) {
				must.OK(t, damage(filepath.Join(dir, file)))
				builds.Store(0)
				var commands sync.WaitGroup
				for range 4 {
					commands.Go(func() { find(t) })
				}
				if commands.Wait(); builds.Load() != 1 {
					t.Errorf("there were %d builds, want 1", builds.Load())
				}
			})
		}
	}
}

func TestDamagedLinksAndListAreReplaced(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir := filepath.Join(t.TempDir(), "with space")
	for range 2 {
		env := environment(must.Get(Environment(nil, dir, System{"gfx90a", 2})))
		link, list := env.get("LD_PRELOAD"), env.get("ROCM_TARGET_LST")
		if target, _ := os.Readlink(link); target != filepath.Join(dir, Name) || !holds(list, []byte("gfx90a\ngfx90a\n")) {
			t.Fatalf("%s or %s is damaged", link, list)
		}
		must.OK(t, errors.Join(os.Remove(link), os.WriteFile(link, nil, 0o644), os.Truncate(list, 3)))
	}
}

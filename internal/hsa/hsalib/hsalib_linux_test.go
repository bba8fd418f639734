package hsalib

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
	"time"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestKeyFollowsTheSource(t *testing.T) {
	source := fstest.MapFS{"go.mod": {}, "cmd/libhsa/main.go": {}, "internal/emu/cpu/gpu.go": {}}
	key := func() string {
		sum := sha256.New()
		must.OK(t, hashSource(sum, source))
		return string(sum.Sum(nil))
	}
	for path, matters := range map[string]bool{
		"go.mod": true, "cmd/libhsa/front/core.c": true, "internal/emu/cpu/gpu.go": true,
		"internal/emu/cpu/gpu_test.go": false, "internal/emu/cpu/testdata/k.co": false, "README.md": false,
	} {
		before := key()
		source[path] = &fstest.MapFile{Data: []byte("changed")}
		if changed := key() != before; changed != matters {
			t.Errorf("a change to %s changes the key: %v", path, changed)
		}
	}
}

func TestEnvironmentKeepsTheUsersSettings(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	dir := t.TempDir()
	must.OK(t, os.WriteFile(filepath.Join(dir, plainName), nil, 0o644))
	env := environment{"LD_PRELOAD=libasan.so", "LD_LIBRARY_PATH=/opt/lib", "DOORBELL_GPUS=5"}
	for range 2 { // as when one exec runs another
		env = must.Get(Environment(env, dir, System{"gfx1030", 2}))
	}
	for _, want := range []string{
		"LD_PRELOAD=libasan.so:" + filepath.Join(dir, Name), "LD_LIBRARY_PATH=" + dir + ":/opt/lib", "DOORBELL_GPUS=2",
	} {
		if !slices.Contains(env, want) {
			t.Errorf("%q lacks %s", env, want)
		}
	}
}

func TestSharedCacheMustBePrivate(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", "")
	t.Setenv("TMPDIR", t.TempDir())
	root, err := writableRoot("")
	if err != nil || filepath.Dir(root) != os.TempDir() {
		t.Fatalf("got %q, %v; want a directory in %s", root, err, os.TempDir())
	}
	must.OK(t, os.Chmod(root, 0o777))
	if isPrivate(root) {
		t.Error("a directory that anyone can write counts as private")
	}
}

func TestTrimRemovesOnlyOldBuilds(t *testing.T) {
	root := t.TempDir()
	for name, age := range map[string]time.Duration{"libhsa-old": 2 * unusedFor, "libhsa-new": 0, "go": 2 * unusedFor} {
		must.OK(t, os.Mkdir(filepath.Join(root, name), 0o755))
		must.OK(t, os.Chtimes(filepath.Join(root, name), time.Time{}, time.Now().Add(-age)))
	}
	trim(root)
	if exists(root, "libhsa-old") || !exists(root, "libhsa-new") || !exists(root, "go") {
		t.Error("trim removed the wrong directories")
	}
}

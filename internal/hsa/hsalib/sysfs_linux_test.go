package hsalib

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/hsa/kfd"
	"github.com/doorbell/doorbell/internal/test/must"
)

func TestDamagedTreeIsReplaced(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	tree := kfd.Tree{"a/file": {Text: "text"}, "a/link": {Link: "file"}, "empty": {Directory: true}}
	dir := must.Get(findOrWrite(tree))
	for name := range tree {
		must.OK(t, os.Remove(filepath.Join(dir, name)))
		var commands sync.WaitGroup
		for range 4 {
			commands.Go(func() {
				found, err := findOrWrite(tree)
				if err != nil || !holds(filepath.Join(found, "a/link"), []byte("text")) || !exists(found, "empty") {
					t.Errorf("%s was not restored: %v", name, err)
				}
			})
		}
		commands.Wait()
	}
}

func TestCacheKeepsTheLatestTrees(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	write := func(i int) string { return must.Get(findOrWrite(kfd.Tree{"file": {Text: fmt.Sprint(i)}})) }
	used, unused := write(0), write(1)
	old := time.Now().Add(-time.Hour)
	must.OK(t, errors.Join(os.Chtimes(used, old, old.Add(-time.Hour)), os.Chtimes(unused, old, old)))
	write(0)
	for i := 2; i <= maxTrees; i++ {
		write(i)
	}
	trees, _ := filepath.Glob(filepath.Join(filepath.Dir(used), treePrefix+"*"))
	if len(trees) != maxTrees || !exists(used) || exists(unused) {
		t.Errorf("there are %d trees; the used one: %v, the unused one: %v", len(trees), exists(used), exists(unused))
	}
}

package diskcache

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/doorbell/doorbell/internal/test/must"
)

func newCache(t *testing.T) Cache {
	t.Helper()
	return Cache{Dir: filepath.Join(t.TempDir(), "new", "cache"), Limit: shards * 4 * leastSize}
}

func key(words ...any) Key { return must.Get(NewKey(fmt.Append(nil, words...))) }

func TestAnEntryIsFoundByItsInputsAlone(t *testing.T) {
	c, k := newCache(t), must.Get(NewKey([]byte("ab"), []byte("c")))
	must.OK(t, c.Put(k, []byte("data")))
	if got := c.Get(k); string(got) != "data" {
		t.Errorf("got %q", got)
	}
	if got := c.Get(must.Get(NewKey([]byte("a"), []byte("bc")))); got != nil {
		t.Errorf("other inputs gave %q", got)
	}
	must.OK(t, filepath.Walk(c.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestAnotherBuildHasOtherKeys(t *testing.T) {
	ours, was := key(1), buildID
	defer func() { buildID = was }()
	if buildID = func() ([]byte, error) { return []byte("another"), nil }; key(1) == ours {
		t.Error("the keys are equal")
	}
}

func TestADamagedEntryIsAbsentUntilItIsStoredAgain(t *testing.T) {
	c, k := newCache(t), key(1)
	must.OK(t, c.Put(k, []byte("data")))
	must.OK(t, c.Put(key(2), []byte("data")))
	path := filepath.Join(c.Dir, k.path())
	whole := must.ReadFile(t, path)
	damaged := [][]byte{append(bytes.Clone(whole), 0), must.ReadFile(t, filepath.Join(c.Dir, key(2).path()))}
	for i := range whole {
		flipped := bytes.Clone(whole)
		flipped[i] ^= 1
		damaged = append(damaged, whole[:i], flipped)
	}
	for _, content := range damaged {
		if must.OK(t, os.WriteFile(path, content, 0o600)); c.Get(k) != nil {
			t.Errorf("%q was accepted", content)
		}
	}
	if must.OK(t, c.Put(k, []byte("data"))); c.Get(k) == nil {
		t.Error("the entry is still absent")
	}
}

func TestAFolderThatOthersCanWriteIsNotUsed(t *testing.T) {
	c := newCache(t)
	must.OK(t, c.Put(key(1), []byte("data")))
	must.OK(t, os.Chmod(c.Dir, 0o770))
	if got, err := c.Get(key(1)), c.Put(key(2), nil); got != nil || err == nil {
		t.Errorf("Get gave %q and Put %v", got, err)
	}
}

func TestTheEntriesUnusedForLongestMakeRoom(t *testing.T) {
	c := newCache(t)
	inOneShard := func(n byte) Key { return Key{1: n} }
	for n := range byte(4) {
		must.OK(t, c.Put(inOneShard(n), []byte{n}))
		age := time.Duration(10-n) * time.Hour
		must.OK(t, os.Chtimes(filepath.Join(c.Dir, inOneShard(n).path()), time.Time{}, time.Now().Add(-age)))
	}
	c.Get(inOneShard(0))
	must.OK(t, c.Put(inOneShard(4), make([]byte, leastSize+1)))
	must.OK(t, c.Put(inOneShard(5), make([]byte, 4*leastSize)))
	for n, want := range []bool{true, false, false, true, true, false} {
		if kept := c.Get(inOneShard(byte(n))) != nil; kept != want {
			t.Errorf("entry %d is there: %v", n, kept)
		}
	}
}

func TestWritersDoNotDisturbEachOther(t *testing.T) {
	c := newCache(t)
	var writers sync.WaitGroup
	for writer := range byte(8) {
		writers.Go(func() {
			for n := range byte(50) {
				k := Key{1: n % 6}
				if err := c.Put(k, bytes.Repeat([]byte{writer}, 1000+int(writer))); err != nil {
					t.Error(err)
				}
				if got := c.Get(k); got != nil && bytes.Count(got, got[:1]) != 1000+int(got[0]) {
					t.Errorf("an entry of %d bytes is not one writer's", len(got))
				}
			}
		})
	}
	writers.Wait()
}

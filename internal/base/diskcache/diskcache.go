// Package diskcache keeps what is slow to compute in files that the user's processes share. An entry is for one build
// of the running code, and may hold machine code: so nobody else may be able to write it, and a damaged one is absent.
package diskcache

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"time"
)

// The cache is split into folders that each keep to their share of the limit, so that no write reads the whole.
const (
	shards    = 64
	leastSize = 32 << 10 // that a file counts as, which bounds how many there are
)

// Cache is a folder of entries. Its methods are safe for concurrent use, by several processes too.
type Cache struct {
	Dir   string
	Limit int64 // bytes
}

// Key names an entry.
type Key [sha256.Size]byte

// NewKey returns the key for all that an entry depends on, other than the build.
func NewKey(inputs ...[]byte) (Key, error) {
	id, err := buildID()
	sum := sha256.New()
	for _, input := range append(inputs, id) {
		fmt.Fprintln(sum, len(input))
		sum.Write(input)
	}
	return Key(sum.Sum(nil)), err
}

func (k Key) path() string { return fmt.Sprintf("%02x/%x", k[0]%shards, k) }

// trailer follows an entry's data in its file.
func (k Key) trailer(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(k[:], crc32.ChecksumIEEE(data))
}

// open holds no descriptor between calls, since the process may close those that it does not know.
func (c Cache) open() (*os.Root, error) {
	root, err := os.OpenRoot(c.Dir)
	if err != nil {
		return nil, err
	}
	if info, err := root.Stat("."); err != nil || !isOwn(info) || info.Mode()&0o022 != 0 {
		return nil, errors.Join(fmt.Errorf("other users can write to %s", c.Dir), root.Close())
	}
	return root, nil
}

// Get returns an entry, or nil.
func (c Cache) Get(k Key) []byte {
	root, err := c.open()
	if err != nil {
		return nil
	}
	defer root.Close()
	file, err := root.Open(k.path())
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() > c.Limit/shards {
		return nil
	}
	content := make([]byte, info.Size())
	end := len(content) - len(k.trailer(nil))
	_, err = io.ReadFull(file, content)
	if err != nil || end < 0 || !bytes.Equal(content[end:], k.trailer(content[:end])) {
		return nil
	}
	if time.Since(info.ModTime()) > time.Hour {
		_ = root.Chtimes(k.path(), time.Time{}, time.Now()) // A cache that is read-only still serves.
	}
	return content[:end]
}

// Put stores an entry, unless it is too large, and removes those that have been unused for longest to make room.
func (c Cache) Put(k Key, data []byte) error {
	content := slices.Concat(data, k.trailer(data))
	room := c.Limit/shards - max(int64(len(content)), leastSize)
	if room < 0 || !mayWrite(len(content)) {
		return nil
	}
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return err
	}
	root, err := c.open()
	if err != nil {
		return err
	}
	defer root.Close()
	shard := path.Dir(k.path())
	if err := root.MkdirAll(shard, 0o700); err != nil {
		return err
	}
	if err := trim(root, shard, room); err != nil {
		return err
	}
	temporary := path.Join(shard, rand.Text())
	if err = root.WriteFile(temporary, content, 0o600); err == nil {
		err = root.Rename(temporary, k.path())
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) { // Another process may have trimmed it.
		return nil
	}
	_ = root.Remove(temporary)
	return err
}

func trim(root *os.Root, shard string, room int64) error {
	dir, err := root.Open(shard)
	if err != nil {
		return err
	}
	defer dir.Close()
	files, err := dir.Readdir(0)
	slices.SortFunc(files, func(x, y fs.FileInfo) int { return y.ModTime().Compare(x.ModTime()) })
	for _, file := range files {
		if room -= max(file.Size(), leastSize); room < 0 {
			err = errors.Join(err, root.RemoveAll(path.Join(shard, file.Name())))
		}
	}
	return err
}

//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// records is GoogleTest with its parameters in a file of fixed-size records. Listing them all takes minutes, so the
// program is given a file with some.
//
// The file starts with a header, which is a record of filler between two words. A record has no offsets that hold from
// one release to the next, but it has three names in a row: the function, the test and its tier.
type records struct {
	gtest
	file        string
	first, last string // the words
	tier        string // the library's name for its quickest tests
	variable    string // names the file's directory, if the program has no --data that works
}

// recordsPerTest is how many more records than tests are kept, since some are for other GPUs.
const recordsPerTest = 4

const nameSize = 64

// list also points the run at the smaller file.
func (d records) list(ctx context.Context, r *run, program string) ([]string, error) {
	all, err := os.ReadFile(d.file)
	if err != nil {
		return nil, err
	}
	sample, err := d.sample(all, r.Seed, recordsPerTest*max(r.Count, 200))
	if err != nil {
		return nil, err
	}
	path := filepath.Join(r.dir, filepath.Base(d.file))
	if err := os.WriteFile(path, sample, 0o666); err != nil {
		return nil, err
	}
	if d.variable == "" {
		r.suite.args = slices.Concat(r.suite.args, []string{"--data", path})
	} else {
		r.suite.env = slices.Concat(r.suite.env, []string{d.variable + "=" + r.dir + "/"})
	}
	return d.gtest.list(ctx, r, program)
}

// sample returns a file with n of the records in the tier.
func (d records) sample(all []byte, seed uint64, n int) ([]byte, error) {
	size := bytes.Index(all, []byte(d.last+"\x00")) - len(d.first+"\x00")
	header := len(d.first+"\x00") + size + len(d.last+"\x00")
	if !bytes.HasPrefix(all, []byte(d.first+"\x00")) || size < 3*nameSize || (len(all)-header)%size != 0 {
		return nil, fmt.Errorf("%s is not a file of records between %q and %q", d.file, d.first, d.last)
	}
	tier := []byte(d.tier + "\x00")
	at := (bytes.Index(all[header:], append([]byte{0}, tier...)) + 1) % size
	if at < 2*nameSize {
		return nil, fmt.Errorf("%s has no tests of the tier %q", d.file, d.tier)
	}
	var chosen [][]byte
	for record := range slices.Chunk(all[header:], size) {
		// A test of bad arguments runs no kernel.
		if bytes.HasPrefix(record[at:], tier) && !bytes.Contains(record[at-2*nameSize:at], []byte("bad")) {
			chosen = append(chosen, record)
		}
	}
	chosen = shuffle(chosen, seed, func(record []byte) (function, key string) {
		return string(record[at-2*nameSize : at-nameSize]), string(record)
	})
	return slices.Concat(all[:header], bytes.Join(chosen[:min(n, len(chosen))], nil)), nil
}

package difftest

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// reference is how to launch a kernel, and what it must leave.
type reference struct {
	name        string
	group, grid [3]uint32
	memory      map[int][]byte // by the size of a wave
}

// references runs the kernels of a source on the host.
func (c *compiler) references(ctx context.Context, source string) ([]reference, error) {
	path, err := c.link(ctx, source, slices.Concat(hostFlags, []string{"host.o", "-lm"})...)
	if err != nil {
		return nil, fmt.Errorf("compiling for the host: %w", err)
	}
	defer os.Remove(path)
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, path)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(inputs()), &log
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("running on the host, where undefined behaviour traps: %w\n%s", err, &log)
	}

	var references []reference
	for len(output) > 0 {
		var header struct {
			Name        [64]byte
			Bytes       uint32
			Group, Grid [3]uint32
		}
		n, err := binary.Decode(output, binary.LittleEndian, &header)
		size := int(header.Bytes)
		if err != nil || len(output) < n+2*size {
			return nil, fmt.Errorf("the host's results end after %d kernels", len(references))
		}
		references = append(references, reference{
			name: string(bytes.TrimRight(header.Name[:], "\x00")), group: header.Group, grid: header.Grid,
			memory: map[int][]byte{32: output[n:][:size], 64: output[n+size:][:size]},
		})
		output = output[n+2*size:]
	}
	return references, nil
}

// difference describes how two memories differ, if they do.
func difference(got, want []byte) string {
	if bytes.Equal(got, want) {
		return ""
	}
	first, count := -1, 0
	for i := range got {
		if got[i] != want[i] {
			if count++; first < 0 {
				first = i &^ 7
			}
		}
	}
	place := fmt.Sprint("memory + ", first)
	if first >= commonBytes {
		place = fmt.Sprint("memory + COMMON + ", first-commonBytes)
	}
	word := binary.LittleEndian.Uint64
	return fmt.Sprintf("%d bytes differ; the u64 at %s is %#016x, want %#016x",
		count, place, word(got[first:]), word(want[first:]))
}

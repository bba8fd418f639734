package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/doorbell/doorbell/internal/image"
	"github.com/doorbell/doorbell/internal/image/inspect"
)

type inspectCommand struct {
	JSON   bool         `help:"Print every property, as a JSON object."`
	Verify bool         `help:"List the instructions that the software GPU cannot execute, and fail if there are any."`
	Target image.Target `help:"Keep to the code that runs on a target, such as gfx1030." placeholder:"TARGET"`
	File   string       `help:"GPU code, or a program or library that embeds some." arg:""`
}

func (*inspectCommand) Help() string {
	return `The file may be a code object, PTX, a cubin, a bundle or a fat binary, or a program, object file or library
built with CUDA, HIP or OpenMP offloading.

Examples:

	doorbell inspect saxpy.bundle
	doorbell inspect --verify ./my_hip_test`
}

// Run prints what can be read even if some of the file cannot, and then fails.
func (c *inspectCommand) Run() error {
	f, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer f.Close()
	file := inspect.File{Target: c.Target}
	if file.ReaderAt, file.Size, err = randomAccess(f); err != nil {
		return err
	}

	var result interface{ Print(io.Writer) }
	if c.Verify {
		result, err = file.Verify()
	} else {
		result, err = file.List()
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", c.File, err)
	}
	out := bufio.NewWriter(os.Stdout)
	if c.JSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false) // C++ names are full of < and &
		err = errors.Join(err, encoder.Encode(result))
	} else {
		result.Print(out)
	}
	return errors.Join(err, out.Flush())
}

// randomAccess reads a pipe into memory, and leaves a file where it is.
func randomAccess(f *os.File) (io.ReaderAt, int64, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, 0, err
	}
	if info.Mode().IsRegular() {
		return f, info.Size(), nil
	}
	if info.Mode()&os.ModeNamedPipe == 0 {
		return nil, 0, fmt.Errorf("%s is not a file", f.Name())
	}
	data, err := image.ReadAll(f)
	if err != nil {
		return nil, 0, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return bytes.NewReader(data), int64(len(data)), nil
}

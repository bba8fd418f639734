// Package image reads compiled GPU code: AMDGPU code objects, PTX, cubins, and clang offload bundles and
// NVIDIA fat binaries of them. [Scan] also finds such code inside host programs and libraries. Start
// at [Select], which picks the code for a device and parses it into a [Module].
//
// It only parses bytes and needs no device. Results share memory with the input, which must not change while they
// are in use. Damaged input gives an error, and every error describes the image rather than the device.
package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// Format is a kind of file.
type Format uint8

// The formats that [Detect] tells apart.
const (
	Unknown    Format = iota
	CodeObject        // AMDGPU ELF
	PTX               // NVIDIA's virtual instruction set, as text
	Cubin             // NVIDIA ELF
	Bundle            // clang offload bundle, compressed or not
	Fatbin            // NVIDIA fat binary
)

func (f Format) String() string {
	return [...]string{"unknown format", "code object", "PTX", "cubin", "offload bundle", "fat binary"}[f]
}

// ErrWrongTarget is wrapped by the error of [Select] for an image with no code for the device.
var ErrWrongTarget = errors.New("no code for")

// Detect names the format of data from its first bytes. It does not check the rest.
func Detect(data []byte) Format {
	switch {
	case bytes.HasPrefix(data, []byte(bundleMagic)), bytes.HasPrefix(data, []byte(compressedMagic)):
		return Bundle
	case bytes.HasPrefix(data, []byte(fatbinMagic)):
		return Fatbin
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		return map[elf.Machine]Format{elf.EM_AMDGPU: CodeObject, elf.EM_CUDA: Cubin}[elfMachine(data)]
	case newPTXScanner(data).accept(".version"):
		return PTX
	}
	return Unknown
}

func elfMachine(data []byte) elf.Machine {
	const offset = 18
	if len(data) < offset+2 {
		return elf.EM_NONE
	}
	return elf.Machine(binary.LittleEndian.Uint16(data[offset:]))
}

// unknownFormat explains data that Detect does not know, naming what people pass by mistake.
func unknownFormat(data []byte) error {
	const want = "want a bundle from `doorbell gen`, an AMDGPU code object, PTX, a cubin or a fat binary"
	what := "unknown format"
	looksLikePTX := bytes.Contains(data, []byte(".version ")) && bytes.Contains(data, []byte(".target sm_"))
	switch {
	case len(data) == 0:
		what = "no data"
	case bytes.HasPrefix(data, []byte(elf.ELFMAG)):
		what = fmt.Sprintf("an ELF file for %v is not GPU code", elfMachine(data))
	case bytes.HasPrefix(data, []byte("BC\xc0\xde")):
		what = "LLVM bitcode is not supported"
	case bytes.HasPrefix(data, []byte("\x03\x02\x23\x07")):
		what = "SPIR-V is not supported"
	case bytes.HasPrefix(data, []byte("\xff\xfe")), bytes.HasPrefix(data, []byte("\xfe\xff")):
		what = "UTF-16 text is not supported"
	case bytes.HasPrefix(data, []byte("version https://git-lfs")):
		what = "a Git LFS pointer stands in place of the file"
	case looksLikePTX && lacksLineFeeds(data):
		return errNoLineFeeds
	case looksLikePTX:
		return fmt.Errorf("PTX must start with .version, not with %.40q", newPTXScanner(data).token())
	case bytes.Contains(data, []byte("__global__")):
		what = "kernel source must be compiled first"
	}
	return fmt.Errorf("%s: %s", what, want)
}

// An Entry is the code for one target, of which only the header has been read.
type Entry struct {
	Format Format
	Target Target
	Data   []byte
}

func (e Entry) String() string { return fmt.Sprintf("%v (%v)", e.Target, e.Format) }

// Identify reads the header of a code object, PTX file or cubin.
func Identify(data []byte) (Entry, error) {
	if err := CheckSize(uint64(len(data))); err != nil {
		return Entry{}, err
	}
	e := Entry{Format: Detect(data), Data: data}
	var err error
	switch e.Format {
	case CodeObject:
		e.Target, err = codeObjectTarget(data)
	case PTX:
		e.Target, _, err = newPTXScanner(data).header()
	case Cubin:
		e.Target, err = cubinTarget(data)
	case Bundle, Fatbin:
		return Entry{}, fmt.Errorf("%v where the code for one target is expected", e.Format)
	case Unknown:
		return Entry{}, unknownFormat(data)
	}
	if err != nil {
		return Entry{}, fmt.Errorf("%v: %w", e.Format, err)
	}
	return e, nil
}

// Entries lists the code in an image of any format. Parts of a bundle that cannot be identified do not spoil the
// others: skipped says what is wrong with each.
func Entries(data []byte) (entries []Entry, skipped []error, err error) {
	format := Detect(data)
	read := map[Format]func([]byte) ([]bundlePart, error){Bundle: readBundle, Fatbin: readFatbin}[format]
	if read == nil {
		e, err := Identify(data)
		if err != nil {
			return nil, nil, err
		}
		return []Entry{e}, nil, nil
	}
	parts, err := read(data)
	if err != nil {
		return nil, nil, fmt.Errorf("%v: %w", format, err)
	}
	for _, p := range parts {
		if strings.HasPrefix(p.id, hostKind) {
			continue
		}
		e, err := Identify(p.data)
		if err = cmp.Or(p.err, err); err != nil {
			skipped = append(skipped, fmt.Errorf("%.100q, which is unreadable (%w)", p.id, err))
		} else {
			entries = append(entries, e)
		}
	}
	return entries, skipped, nil
}

// Parse reads a code object, PTX file or cubin. For an image that may be a bundle, use [Select].
func Parse(data []byte) (*Module, error) {
	e, err := Identify(data)
	if err != nil {
		return nil, err
	}
	return e.Parse()
}

// Parse reads the whole of an entry that [Identify] or [Entries] returned.
func (e Entry) Parse() (*Module, error) {
	parse := map[Format]func(*Module) error{CodeObject: parseCodeObject, PTX: parsePTX, Cubin: parseCubin}[e.Format]
	if parse == nil {
		return nil, unknownFormat(e.Data)
	}
	m := &Module{Entry: e}
	if err := parse(m); err != nil {
		return nil, fmt.Errorf("%v for %v: %w", e.Format, e.Target, err)
	}
	return m, nil
}

// Select parses the entry of an image that suits a device best. If there is none, the error wraps [ErrWrongTarget]
// and lists what the image holds.
func Select(data []byte, device Target) (*Module, error) {
	entries, skipped, err := Entries(data)
	if err != nil {
		return nil, err
	}
	var best Entry
	var holds []string
	for _, e := range entries {
		holds = append(holds, e.String())
		if e.fit(device) > best.fit(device) {
			best = e
		}
	}
	if best.RunsOn(device) {
		return best.Parse()
	}
	for _, err := range skipped {
		holds = append(holds, err.Error())
	}
	if len(holds) == 0 {
		holds = []string{"no GPU code"}
	}
	return nil, fmt.Errorf("%w %v: the image holds %s", ErrWrongTarget, device, listed(holds))
}

// span returns data[offset:offset+size], or false if that lies outside data.
func span(data []byte, offset, size uint64) ([]byte, bool) {
	if offset > uint64(len(data)) || size > uint64(len(data))-offset {
		return nil, false
	}
	return data[offset : offset+size : offset+size], true
}

func alignUp[T int | uint64](n, alignment T) T { return (n + alignment - 1) / alignment * alignment }

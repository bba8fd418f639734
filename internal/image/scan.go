package image

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

// headSize is enough to tell formats apart, but for PTX, which may start with any amount of comment.
const headSize = 64

// A Part is code for one target that [Scan] has found, but not yet read.
type Part struct {
	// Origin is the archive member, section and container that hold it, as far as there are any.
	Origin []string

	// Format and Target come from a code object's header. Otherwise Format may be Unknown, and Target is what the
	// container claims, or zero.
	Format Format
	Target Target

	contents window
	err      error
}

// Read reads the part into memory, or says why it is not code that this package knows.
func (p *Part) Read() (Entry, error) {
	if p.err != nil {
		return Entry{}, p.err
	}
	data, err := p.contents.readAll()
	if err != nil {
		return Entry{}, err
	}
	return Identify(data)
}

// Scan finds the GPU code in a file: an image of any format, an LLVM offload binary, or a host program, object, shared
// library or archive that has them in its sections. It reads only headers, and compressed bundles one at a time.
//
// Whatever is damaged or unknown is a part too, whose Read fails, so that it does not hide the rest.
func Scan(file io.ReaderAt, size int64) iter.Seq[*Part] {
	return func(yield func(*Part) bool) {
		s, w := &scanner{yield: yield, budget: newDecompressBudget(uint64(size))}, window{file: file, size: uint64(size)}
		switch head := w.peek(headSize); {
		case bytes.HasPrefix(head, []byte(archiveMagic)):
			s.fail(s.archive(w))
		case bytes.HasPrefix(head, []byte(thinArchiveMagic)):
			s.fail(errors.New("a thin archive only names its members: inspect those"))
		default:
			s.file(w)
		}
	}
}

type scanner struct {
	yield   func(*Part) bool
	stopped bool
	origin  []string
	budget  *decompressBudget
}

func (s *scanner) emit(p Part) {
	p.Origin = slices.Clone(s.origin)
	s.stopped = s.stopped || !s.yield(&p)
}

func (s *scanner) fail(err error) {
	if err != nil {
		s.emit(Part{err: err})
	}
}

// inside runs f with one more step in the origin.
func (s *scanner) inside(name string, f func()) {
	if !s.stopped {
		s.origin = append(s.origin, name[:min(len(name), maxLabelLength)])
		f()
		s.origin = s.origin[:len(s.origin)-1]
	}
}

func isContainer(head []byte) bool {
	return Detect(head) == Bundle || Detect(head) == Fatbin || bytes.HasPrefix(head, []byte(offloadBinaryMagic))
}

func (s *scanner) file(w window) {
	switch head := w.peek(headSize); {
	case isContainer(head):
		s.containers(w)
	case bytes.HasPrefix(head, []byte(elf.ELFMAG)) && Detect(head) == Unknown:
		s.fail(s.hostFile(w))
	default:
		s.code(w, "")
	}
}

// code emits what should be the code for one target. The label ends in that target, if there is a label.
func (s *scanner) code(w window, label string) {
	head := w.peek(headSize)
	p := Part{Format: Detect(head), contents: w}
	if target, err := codeObjectTarget(head); p.Format == CodeObject && err == nil {
		p.Target = target
	} else {
		p.Target = targetInLabel(label)
	}
	s.emit(p)
}

// containers reads bundles, fat binaries and offload binaries as a linker leaves them: in a row, with zeros between.
func (s *scanner) containers(w window) {
	for number := 1; !s.stopped; number++ {
		if w = w.afterZeros(); w.size == 0 {
			return
		}
		kind, read := "bundle", s.bundle
		switch head := w.peek(headSize); {
		case bytes.HasPrefix(head, []byte(offloadBinaryMagic)):
			kind, read = "offload binary", s.offloadBinary
		case bytes.HasPrefix(head, []byte(compressedMagic)):
			kind, read = "compressed bundle", s.compressedBundle
		case Detect(head) == Fatbin:
			kind, read = Fatbin.String(), s.fatbin
		case !isContainer(head):
			s.code(w, "")
			return
		}
		var size uint64
		var err error
		s.inside(fmt.Sprintf("%s %d", kind, number), func() {
			size, err = read(w)
			s.fail(err)
		})
		if err != nil {
			return
		}
		w = w.from(size)
	}
}

func (s *scanner) bundle(w window) (size uint64, err error) {
	index, size, err := readBundleIndex(w)
	for _, e := range index {
		if !strings.HasPrefix(e.id, hostKind) {
			contents, _ := w.part(e.offset, e.size)
			s.code(contents, e.id)
		}
	}
	return size, err
}

func (s *scanner) compressedBundle(w window) (size uint64, err error) {
	h, err := readCompressedHeader(w.peek(headSize))
	if err != nil {
		return 0, err
	}
	if size = h.total; size == 0 {
		// Version 1 ends where the next starts, and HIP starts each on a page.
		const page = 4096
		for size < w.size && (size == 0 || !isContainer(w.from(size).peek(headSize))) {
			size = min(size+page, w.size)
		}
	}
	w, ok := w.part(0, size)
	if !ok {
		return 0, errTruncated
	}
	data, err := w.readAll()
	if err == nil {
		data, err = decompressBundle(data, s.budget)
	}
	if err == nil {
		_, err = s.bundle(windowOn(data))
	}
	return size, err
}

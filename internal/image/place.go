package image

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/image/symbol"
)

// BuiltInHeaders is the directory in which debug information has the headers that `doorbell gen` supplies.
const BuiltInHeaders = "<built-in>"

// Places is a symbolizer: it turns the address of an instruction in a code object into a source line or an offset in a
// function. It reads nothing until it is asked, and is safe for concurrent use.
type Places struct {
	Module *Module

	once      sync.Once
	units     []debugUnit
	functions []Function
	known     sync.Map // address to string
}

// Detach ends the use of the module's Data, for an owner who may free it. It keeps a copy if there are source lines, or
// if the names of functions that are not kernels are wanted. It must come before any call of At.
func (p *Places) Detach(wantNames bool) {
	module := *p.Module
	f, err := readELF(module.Data)
	hasLines := err == nil && slices.ContainsFunc(f.sections, func(s elfSection) bool { return s.name == ".debug_line" })
	if module.Data = nil; hasLines || wantNames {
		module.Data = slices.Clone(p.Module.Data)
	}
	p.Module = &module
}

// At returns "file:line" for an address in the module. For code that was inlined from a header which is not the
// user's, that is the line that called it. Without a line, it is an offset in a function: "entry+0x40" in a kernel.
func (p *Places) At(address uint64) string {
	if known, ok := p.known.Load(address); ok {
		place, _ := known.(string)
		return place
	}
	p.once.Do(func() {
		p.units = readDebugInfo(p.Module.Data)
		p.functions, _ = p.Module.Functions() // Without them there are still the kernels.
	})
	place := p.line(address)
	if place == "" {
		place = p.offset(address)
	}
	p.known.Store(address, place)
	return place
}

// libraryHeaders match the files that are not the user's: libraries, and then the toolchain, which says the least.
var libraryHeaders = [...]*regexp.Regexp{
	regexp.MustCompile(`^/usr/(local/)?include/|^/opt/rocm|/include/(rocprim|hipcub|thrust|rocrand|hiprand)/`),
	regexp.MustCompile(`^` + BuiltInHeaders +
		`/|(^|/)include/(hip|c\+\+)/|/lib(64)?/clang/[^/]+/include/|/(ockl|ocml)/src/`),
}

// libraryRank ranks a file by how little its lines mean to the user.
func libraryRank(file string) (rank int) {
	for i, headers := range libraryHeaders {
		if headers.MatchString(file) {
			rank = i + 1
		}
	}
	return rank
}

func (p *Places) line(address uint64) (place string) {
	for i := range p.units {
		u := &p.units[i]
		lines := u.linesAt(address)
		if lines == nil {
			continue
		}
		nearest := len(libraryHeaders) + 1
		for _, l := range lines {
			if l.line == 0 {
				continue
			}
			file := u.pathOf(l.file)
			if rank := libraryRank(file); rank < nearest {
				nearest, place = rank, fmt.Sprintf("%s:%d", Printable(strings.TrimPrefix(file, u.directory+"/")), l.line)
			}
		}
		break // Units overlap only where the linker has folded equal functions into one.
	}
	return place
}

func (p *Places) offset(address uint64) string {
	for i := range p.Module.Kernels {
		if k := &p.Module.Kernels[i]; address-k.CodeAddr < k.CodeSize {
			return fmt.Sprintf("entry+%#x", address-k.CodeAddr)
		}
	}
	for _, f := range p.functions {
		if address-f.Addr < uint64(len(f.Code)) && f.Name != "" {
			return fmt.Sprintf("%s+%#x", Printable(symbol.Readable(f.Name)), address-f.Addr)
		}
	}
	return fmt.Sprintf("code object+%#x", address)
}

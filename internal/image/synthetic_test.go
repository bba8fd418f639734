package image

import (
	"bytes"
	"crypto/md5"
	"debug/elf"
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/zstd"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/doorbell/doorbell/internal/test/must"
)

// What is exported here is for the tests outside the package, which reach it through the public API.

func encode(values ...any) (out []byte) {
	for _, v := range values {
		out = must.Get(binary.Append(out, binary.LittleEndian, v))
	}
	return out
}

// Synthetic describes a code object for gfx1030, of any size and with no need of a compiler.
type Synthetic struct {
	Kernels   []string // each takes a pointer and ends at once
	DataBytes int      // of one variable, which is all pointers to itself

	// These change what is about to be written.
	metadata func(*kernelMetadata)
	symbols  func(symbols *[]elf.Sym64, names *[]byte)
	segments func(*[]elf.Prog64)
}

// The sections of a synthetic code object.
const textSection, dataSection, noteSection, symbolSection, nameSection, relocationSection = 1, 2, 3, 4, 5, 6

func metadataNoteOf(document []byte) []byte {
	return encode([]uint32{7, uint32(len(document)), metadataNote}, []byte("AMDGPU\x00\x00"), document)
}

// Bytes lays the file out with each address at its own offset.
func (o Synthetic) Bytes() []byte {
	const entry, endProgram = 256, uint32(0xbf810000)
	text := slices.Concat(encode(endProgram), make([]byte, DescriptorSize-4))
	symbols, names := []elf.Sym64{{}}, []byte{0}
	define := func(name string, section uint16, addr, size int) {
		symbols = append(symbols, elf.Sym64{
			Name: uint32(len(names)), Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT), Shndx: section,
			Value: uint64(addr), Size: uint64(size),
		})
		names = append(append(names, name...), 0)
	}
	var kernels []*kernelMetadata
	for _, name := range o.Kernels {
		define(name+descriptorSuffix, textSection, entry+len(text), DescriptorSize)
		text = append(text, encode(Descriptor{KernargSize: 8, EntryOffset: -int64(len(text))})...)
		k := &kernelMetadata{
			Name: name, Symbol: name + descriptorSuffix, Args: []*argMetadata{{Kind: "global_buffer", Size: 8}},
		}
		if kernels = append(kernels, k); o.metadata != nil {
			o.metadata(k)
		}
	}
	dataAddr := entry + len(text)
	define("data", dataSection, dataAddr, o.DataBytes)
	relocations := make([]elf.Rela64, o.DataBytes/8)
	for i := range relocations {
		relocations[i] = elf.Rela64{Off: uint64(dataAddr + 8*i), Info: elf.R_INFO(uint32(len(symbols)-1), 3)}
	}
	if o.symbols != nil {
		o.symbols(&symbols, &names)
	}
	document := must.Get(msgpack.Marshal(map[string]any{"amdhsa.kernels": kernels}))

	out, sections := encode([entry]byte{}), []elf.Section64{{}}
	add := func(t elf.SectionType, flags elf.SectionFlag, recordSize uint64, contents []byte) elf.Prog64 {
		at, size := uint64(len(out)), uint64(len(contents))
		out, sections = append(out, contents...), append(sections, elf.Section64{
			Type: uint32(t), Flags: uint64(flags | elf.SHF_ALLOC), Addr: at, Off: at, Size: size, Link: nameSection,
			Entsize: recordSize,
		})
		return elf.Prog64{Type: uint32(elf.PT_LOAD), Off: at, Vaddr: at, Filesz: size, Memsz: size}
	}
	segments := []elf.Prog64{
		add(elf.SHT_PROGBITS, elf.SHF_EXECINSTR, 0, text), add(elf.SHT_PROGBITS, 0, 0, make([]byte, o.DataBytes)),
	}
	segments[0].Flags, segments[1].Flags = uint32(elf.PF_R|elf.PF_X), uint32(elf.PF_R|elf.PF_W)
	if o.segments != nil {
		o.segments(&segments)
	}
	add(elf.SHT_NOTE, 0, 0, metadataNoteOf(document))
	add(elf.SHT_DYNSYM, 0, elf.Sym64Size, encode(symbols))
	add(elf.SHT_STRTAB, 0, 0, names)
	add(elf.SHT_RELA, 0, 24, encode(relocations))

	const gfx1030, version5 = 0x36, 3
	copy(out, encode(elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1, osABIAMDHSA, version5}, Type: uint16(elf.ET_DYN),
		Machine: uint16(elf.EM_AMDGPU), Flags: gfx1030, Shstrndx: nameSection,
		Shoff: uint64(len(out)), Shentsize: 64, Shnum: uint16(len(sections)),
		Phoff: uint64(len(out) + 64*len(sections)), Phentsize: 56, Phnum: uint16(len(segments)),
	}))
	return append(out, encode(sections, segments)...)
}

// Sections returns the contents of an ELF file's sections, or nil.
func Sections(data []byte) (contents [][]byte) {
	if f, err := readELF(data); err == nil && bytes.HasPrefix(data, []byte(elf.ELFMAG)) {
		for _, s := range f.sections {
			contents = append(contents, s.data)
		}
	}
	return contents
}

// WithSection returns an ELF file in which one section has other contents, and nothing else has moved.
func WithSection(data []byte, index int, contents []byte) []byte {
	const offsetField = 24
	h, _ := readELFHeader(data)
	out := slices.Concat(data, contents)
	copy(out[int(h.Shoff)+index*int(h.Shentsize)+offsetField:], encode(uint64(len(data)), uint64(len(contents))))
	return out
}

var zstdEncoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest))

// Compressed returns the compressed form of a bundle.
func Compressed(bundle []byte) []byte {
	packed, sum := zstdEncoder.EncodeAll(bundle, nil), md5.Sum(bundle)
	return encode([]byte("CCOB\x03\x00\x01\x00"), uint64(32+len(packed)), uint64(len(bundle)), sum[:8], packed)
}

// InHostFile returns a host's ELF file that has some bytes in .hip_fatbin.
func InHostFile(contents []byte) []byte {
	const names = ".hip_fatbin\x00"
	return encode(elf.Header64{
		Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64),
		Shoff: 64, Shentsize: 64, Shnum: 2,
	}, []elf.Section64{
		{Name: uint32(len(names) - 1), Type: uint32(elf.SHT_STRTAB), Off: 192, Size: uint64(len(names))},
		{Type: uint32(elf.SHT_PROGBITS), Off: uint64(192 + len(names)), Size: uint64(len(contents))},
	}, []byte(names), contents)
}

// InOffloadBinary returns LLVM's container around the code for gfx1030.
func InOffloadBinary(code []byte) []byte {
	const entry, pairs, text, end = 24, 64, 80, 93
	return encode([]byte(offloadBinaryMagic), uint32(1), []uint64{
		uint64(end + len(code)), entry, 0, pairs, 1, end, uint64(len(code)), text, text + 5,
	}, []byte("arch\x00gfx1030\x00"), code)
}

package image

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	archiveMagic     = "!<arch>\n"
	thinArchiveMagic = "!<thin>\n"
)

// archive scans the members of a static library that may hold GPU code.
func (s *scanner) archive(w window) error {
	const headerSize = 60
	var longNames string
	for w = w.from(uint64(len(archiveMagic))); w.size > 0 && !s.stopped; {
		header, err := w.read(0, headerSize)
		if err != nil {
			return fmt.Errorf("archive: %w", err)
		}
		name := strings.TrimSpace(string(header[:16]))
		size, err := strconv.ParseUint(strings.TrimSpace(string(header[48:58])), 10, 64)
		member, ok := w.part(headerSize, size)
		if err != nil || !ok {
			return fmt.Errorf("archive: member %q is damaged or cut short", name)
		}
		w = w.from(headerSize + alignUp(size, 2))

		// GNU keeps long names in a member of their own, and BSD at the start of each member.
		number, err := strconv.ParseUint(strings.TrimLeft(strings.TrimPrefix(name, "#1"), "/"), 10, 31)
		switch {
		case name == "//":
			table, err := member.readAll()
			if err != nil {
				return fmt.Errorf("archive: %w", err)
			}
			longNames = string(table)
			continue
		case err == nil && strings.HasPrefix(name, "/") && int(number) < len(longNames):
			name, _, _ = strings.Cut(longNames[number:min(int(number)+maxLabelLength, len(longNames))], "\n")
		case err == nil && strings.HasPrefix(name, "#1/"):
			name, member = string(member.peek(min(int(number), maxLabelLength))), member.from(number)
		}
		if head := member.peek(headSize); isContainer(head) || bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
			s.inside(strings.TrimRight(name, "/\x00"), func() { s.file(member) })
		}
	}
	return nil
}

// hostFile scans the sections in which compilers put GPU code.
func (s *scanner) hostFile(w window) error {
	sections, names, err := readSectionHeaders(w)
	if err != nil {
		return fmt.Errorf("ELF file: %w", err)
	}
	bytesLeft := w.size // so that sections which overlap cannot multiply the work
	for _, section := range sections {
		name, err := names.at(section.Name)
		if errors.Is(err, errSharedNames) {
			return fmt.Errorf("ELF file: %w", err)
		}
		id, unlinked := strings.CutPrefix(name, bundleMagic) // as -fgpu-rdc leaves it
		holdsCode := name == ".hip_fatbin" || name == ".nv_fatbin" || strings.HasPrefix(name, ".llvm.offloading") ||
			unlinked && !strings.HasPrefix(id, hostKind)
		if !holdsCode || elf.SectionType(section.Type) == elf.SHT_NOBITS {
			continue
		}
		contents, ok := w.part(section.Off, section.Size)
		if !ok || contents.size > bytesLeft {
			return fmt.Errorf("section %s lies outside the file, or over another", Brief(name))
		}
		bytesLeft -= contents.size
		s.inside(name, func() {
			if unlinked {
				s.code(contents, id)
			} else {
				s.containers(contents)
			}
		})
	}
	return nil
}

// readSectionHeaders reads no more of an ELF file than its section headers and the table of their names.
func readSectionHeaders(w window) (sections []elf.Section64, names *stringTable, err error) {
	h, err := readELFHeader(w.peek(headSize))
	if err != nil {
		return nil, nil, err
	}
	if h.Shoff == 0 {
		return nil, nil, errors.New("its section headers have been stripped")
	}
	// Large objects have more sections than the header can count, and say so in the first.
	first, err := readStruct[elf.Section64](w, h.Shoff)
	if err != nil {
		return nil, nil, err
	}
	count, nameIndex := cmp.Or(uint64(h.Shnum), uint64(uint32(first.Size))), uint32(h.Shstrndx)
	if elf.SectionIndex(h.Shstrndx) == elf.SHN_XINDEX {
		nameIndex = first.Link
	}
	if count > maxHostSections {
		return nil, nil, fmt.Errorf("%d sections exceed the limit of %d", count, maxHostSections)
	}
	raw, err := w.read(h.Shoff, count*uint64(binary.Size(first)))
	if err != nil {
		return nil, nil, err
	}
	if sections, err = readTable[elf.Section64](raw, 0, count, uint64(h.Shentsize)); err != nil {
		return nil, nil, err
	}
	if uint64(nameIndex) >= count {
		return nil, nil, errors.New("there is no table of section names")
	}
	raw, err = w.read(sections[nameIndex].Off, sections[nameIndex].Size)
	return sections, newStringTable(raw, w.size), err
}

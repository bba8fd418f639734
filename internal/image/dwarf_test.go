package image

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"flag"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
	"github.com/doorbell/doorbell/internal/test/testenv"
)

//go:generate sh testdata/lines.sh

var debugFile = flag.String("debugfile", "", "a program built with -g, whose code TestLinesAgreeWithGo is to read too")

// extentsByGo is what readDebugInfo should find, by debug/dwarf.
func extentsByGo(data []byte) (found []string) {
	d := must.Get(must.Get(elf.NewFile(bytes.NewReader(data))).DWARF())
	var files []*dwarf.LineFile
	var directory string
	add := func(kind string, start, end uint64, file *dwarf.LineFile, line int64) {
		name := path.Clean(file.Name)
		if !path.IsAbs(name) {
			name = path.Join(directory, name)
		}
		found = append(found, fmt.Sprintf("%s %#x-%#x %s:%d", kind, start, end, name, line))
	}
	for entries := d.Reader(); ; {
		e := must.Get(entries.Next())
		if e == nil {
			return found
		}
		switch e.Tag {
		case dwarf.TagCompileUnit:
			directory, _ = e.Val(dwarf.AttrCompDir).(string)
			table := must.Get(d.LineReader(e))
			last := dwarf.LineEntry{EndSequence: true}
			for row := last; table.Next(&row) == nil; last = row {
				if !last.EndSequence && row.Address > last.Address {
					add("row", last.Address, row.Address, last.File, int64(last.Line))
				}
			}
			files = table.Files()
		case dwarf.TagInlinedSubroutine:
			line, _ := e.Val(dwarf.AttrCallLine).(int64)
			for _, r := range must.Get(d.Ranges(e)) {
				add("call", r[0], r[1], files[e.Val(dwarf.AttrCallFile).(int64)], line)
			}
		}
	}
}

func TestLinesAgreeWithGo(t *testing.T) {
	objects := [][]byte{must.ReadFile(t, "testdata/lines4.co"), must.ReadFile(t, "testdata/lines5.co")}
	if *debugFile != "" {
		_, entries := scan(must.ReadFile(t, *debugFile))
		for _, e := range entries {
			objects = append(objects, e.Data)
		}
	}
	for _, data := range objects {
		var got []string
		for _, u := range readDebugInfo(data) {
			for kind, extents := range map[string][]extent{"row": u.rows, "call": u.calls} {
				for _, e := range extents {
					got = append(got, fmt.Sprintf("%s %#x-%#x %s:%d", kind, e.start, e.end, u.pathOf(e.file), e.line))
				}
			}
		}
		want := extentsByGo(data)
		slices.Sort(got)
		slices.Sort(want)
		if t.Logf("%d extents", len(want)); !slices.Equal(got, want) || !strings.HasPrefix(want[0], "call") {
			t.Errorf("got %d:\n%.2000s\nwant:\n%.2000s", len(got), strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// withDebugSections returns the seed with other contents in some of its sections.
func withDebugSections(t *testing.T, sections map[string][]byte) []byte {
	t.Helper()
	data := must.ReadFile(t, "testdata/lines5.co")
	for i, s := range must.Get(readELF(data)).sections {
		if contents, ok := sections[s.name]; ok {
			data = WithSection(data, i, contents)
		}
	}
	return data
}

func unitOf(parts ...[]byte) []byte {
	contents := slices.Concat(parts...)
	return encode(uint32(len(contents)), contents)
}

func TestCostlyDebugInfoIsCutShort(t *testing.T) {
	const (
		many       = 1 << 15
		unitHeader = "\x05\x00\x01\x08\x00\x00\x00\x00"
		// A unit with a line table; a dropped function; an inlined call with a list of ranges.
		abbrevs = "\x01\x11\x01\x10\x17\x00\x00" + "\x02\x2e\x01\x11\x0b\x00\x00" + "\x03\x1d\x00\x55\x0b\x58\x0b\x00\x00"
		root    = "\x01\x00\x00\x00\x00"
	)
	repeat := func(s string) []byte { return bytes.Repeat([]byte(s), many) }
	lines := func(directories string, program []byte) []byte {
		header := "\x01\x01\x01\x00\x01\x01" + "\x01\x01\x08" + directories + "\x00\x00"
		return unitOf([]byte("\x05\x00\x08\x00"), unitOf([]byte(header)), program)
	}
	for name, sections := range map[string]map[string][]byte{
		"a count of 2^35 directories": {".debug_line": lines("\x80\x80\x80\x80\x80\x01", nil)},
		"units that share a table": {
			".debug_abbrev": []byte(abbrevs), ".debug_info": repeat(string(unitOf([]byte(unitHeader + root)))),
			".debug_line": lines("\x00", append([]byte("\x00\x09\x02\x01\x00\x00\x00\x00\x00\x00\x00"), repeat("\x01")...)),
		},
		"nested entries": {
			".debug_abbrev": []byte(abbrevs), ".debug_info": unitOf([]byte(unitHeader+root), repeat("\x02\x00")),
		},
		"calls that share a list": {
			".debug_abbrev": []byte(abbrevs), ".debug_info": unitOf([]byte(unitHeader+root), repeat("\x03\x00\x00")),
			".debug_rnglists": repeat("\x05\x00\x00\x00\x00\x00\x00\x00\x00"),
		},
		"attributes that take no bytes": {
			".debug_abbrev": slices.Concat([]byte(abbrevs+"\x04\x34\x00"), repeat("\x3f\x19"), []byte{0, 0}),
			".debug_info":   unitOf([]byte(unitHeader+root), repeat("\x04")),
		},
	} {
		data := withDebugSections(t, sections)
		d := openDWARF(must.Get(readELF(data)))
		d.steps = 2 * len(data) // less than it has, to be quick
		quadratic := strings.Contains(name, " that ")
		if n := testenv.AllocatedBy(func() { d.units() }); n > 100<<20 || d.steps < -1000 || quadratic != (d.steps < 0) {
			t.Errorf("%s: it took %d bytes, and has %d steps left", name, n, d.steps)
		}
	}
}

func TestDebugRecordsAreCounted(t *testing.T) {
	f := must.Get(readELF(must.ReadFile(t, "testdata/lines5.co")))
	d := openDWARF(f)
	all := len(d.units()[0].rows)
	kept := maxDebugRecords - d.records
	d = openDWARF(f)
	d.records = kept - all/2 - 20
	if units := d.units(); len(units) > 0 && len(units[0].rows) >= all {
		t.Errorf("all %d rows were kept", all)
	}
}

func TestDebugSectionsGrowOnlySoFar(t *testing.T) {
	header := elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: 1 << 20}
	s := elfSection{data: encode(header, zstdEncoder.EncodeAll(make([]byte, header.Size), nil))}
	s.Flags = uint64(elf.SHF_COMPRESSED)
	budget := decompressBudget(3 << 19)
	wantEqual(t, "sizes", []int{len(s.decompressed(&budget)), len(s.decompressed(&budget))}, []int{1 << 20, 0})
}

package semantics

import (
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/doorbell/doorbell/internal/emu/isa"
	emutarget "github.com/doorbell/doorbell/internal/emu/target"
	"github.com/doorbell/doorbell/internal/test/must"
)

//go:embed testdata/captures/*.txt
var captureFiles embed.FS

// A capture is what some cards made of an instruction. It is a line of a file in testdata/captures:
//
//	CARDS | ASSEMBLY | MODE | v2 v4 v6 v8 | RESULT
//
// Numbers are in hex, and a line that starts with # is a comment. The result holds in each of the modes, if there are
// several. An operand of more than 32 bits reaches into the next register. RESULT is v[8:9], and may be followed by
// v10. A scalar instruction has the same registers of its own file.
//
// ASSEMBLY may have the names of any target, or be raw words after .long. Semicolons divide it, and the instructions in
// parentheses only move operands and results. They have the registers of testdata/snippet.s.
//
// A line that ends after ASSEMBLY names an instruction that has passed somebody else's tests of those cards.
type capture struct {
	file     string
	line     int
	cards    []string
	assembly string
	modes    []uint64
	operands []uint64
	results  []uint64
}

var captures = sync.OnceValue(func() (all []capture) {
	for _, name := range must.Get(fs.Glob(captureFiles, "testdata/captures/*.txt")) {
		if strings.HasPrefix(path.Base(name), "dot_") {
			continue
		}
		for i, line := range strings.Split(string(must.Get(captureFiles.ReadFile(name))), "\n") {
			if line == "" || line[0] == '#' {
				continue
			}
			c := capture{file: path.Base(name), line: i + 1}
			if err := c.parse(line); err != nil {
				panic(fmt.Sprintf("%s:%d: %v", name, c.line, err))
			}
			all = append(all, c)
		}
	}
	return all
})

func (c *capture) parse(line string) error {
	fields := strings.Split(line, " | ")
	if len(fields) != 2 && len(fields) != 5 {
		return errors.New("want two fields or five")
	}
	c.cards, c.assembly = strings.Fields(fields[0]), strings.TrimSpace(fields[1])
	if len(fields) == 2 {
		return nil
	}
	for i, list := range []*[]uint64{&c.modes, &c.operands, &c.results} {
		for word := range strings.FieldsSeq(fields[2+i]) {
			n, err := strconv.ParseUint(word, 16, 64)
			if err != nil {
				return err
			}
			*list = append(*list, n)
		}
	}
	if len(c.modes) == 0 || len(c.operands) != 4 || len(c.results) == 0 || len(c.results) > 2 {
		return errors.New("want a mode, four operands, and one result or two")
	}
	return nil
}

// op returns the operation that was captured, as a processor has it.
func (c *capture) op(p *emutarget.Processor) isa.Op {
	instructions := strings.Split(c.assembly, "; ")
	i := slices.IndexFunc(instructions, func(text string) bool { return text[0] != '(' })
	name, operands, _ := strings.Cut(instructions[i], " ")
	if name != ".long" {
		return opsByMnemonic()[withoutEncoding(name)]
	}
	var code []byte
	for word := range strings.SplitSeq(operands, ", ") {
		code = binary.LittleEndian.AppendUint32(code, uint32(must.Get(strconv.ParseUint(word, 0, 32))))
	}
	var in isa.Inst
	if p.Decoder(p.WaveSize).Decode(&in, code) != nil {
		return isa.Invalid
	}
	return in.Op
}

var encodingSuffix = regexp.MustCompile(`(_e32|_e64)?(_dpp|_sdwa)?$`)

func withoutEncoding(word string) string { return word[:encodingSuffix.FindStringIndex(word)[0]] }

var opsByMnemonic = sync.OnceValue(func() map[string]isa.Op {
	ops := map[string]isa.Op{}
	for _, p := range emutarget.Processors {
		for _, op := range p.Family.Ops() {
			ops[p.Family.Mnemonic(op)] = op
		}
	}
	return ops
})

// Captured returns the operations that are held to results from cards with a processor.
func Captured(p *emutarget.Processor) map[isa.Op]bool {
	ops := map[isa.Op]bool{}
	for _, c := range captures() {
		if slices.Contains(c.cards, p.Name) {
			ops[c.op(p)] = true
		}
	}
	return ops
}

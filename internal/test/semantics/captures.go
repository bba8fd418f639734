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
//
// Matrix instructions have files of other forms: see [waveCapture] and [elementCapture].
type capture struct {
	file     string
	line     int
	cards    []string
	assembly string
	modes    []uint64
	operands []uint64
	results  []uint64

	wave    *waveCapture
	element *elementCapture
}

var captures = sync.OnceValue(func() (all []capture) {
	for _, name := range must.Get(fs.Glob(captureFiles, "testdata/captures/*.txt")) {
		for i, line := range strings.Split(string(must.Get(captureFiles.ReadFile(name))), "\n") {
			if line == "" || line[0] == '#' {
				continue
			}
			c := capture{file: path.Base(name), line: i + 1}
			var err error
			switch kind, _, _ := strings.Cut(c.file, "_"); kind {
			case "wave":
				all, err = c.parseWave(line, all)
			case "element":
				err = c.parseElement(line)
				all = append(all, c)
			default:
				err = c.parse(line)
				all = append(all, c)
			}
			if err != nil {
				panic(fmt.Sprintf("%s:%d: %v", name, c.line, err))
			}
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
		var err error
		if *list, err = hexWords(fields[2+i]); err != nil {
			return err
		}
	}
	if len(c.modes) == 0 || len(c.operands) != 4 || len(c.results) == 0 || len(c.results) > 2 {
		return errors.New("want a mode, four operands, and one result or two")
	}
	return nil
}

func hexWords(text string) (words []uint64, _ error) {
	for word := range strings.FieldsSeq(text) {
		n, err := strconv.ParseUint(word, 16, 64)
		if err != nil {
			return nil, err
		}
		words = append(words, n)
	}
	return words, nil
}

// isFor reports whether one of the cards has the architecture of a processor.
func (c *capture) isFor(p *emutarget.Processor) bool {
	return slices.ContainsFunc(c.cards, func(name string) bool {
		card := emutarget.Lookup(name)
		return card != nil && card.Architecture == p.Architecture
	})
}

// op returns the operation that was captured, as a processor has it. Of a dual instruction, that is the half that
// writes v8.
func (c *capture) op(p *emutarget.Processor) isa.Op {
	instructions := strings.Split(c.assembly, "; ")
	i := slices.IndexFunc(instructions, func(text string) bool { return text[0] != '(' })
	text, second, _ := strings.Cut(instructions[i], " :: ")
	if strings.Contains(second, " v8, ") {
		text = second
	}
	name, operands, _ := strings.Cut(text, " ")
	if name != ".long" {
		return opsByMnemonic()[strings.Replace(withoutEncoding(name), "mfma_scale", "mfma", 1)]
	}
	return decodeWords(p.Decoder(p.WaveSize), operands).Op
}

// decodeWords returns the instruction that follows a .long. Its operation is invalid if there is none.
func decodeWords(decoder isa.Decoder, words string) *isa.Inst {
	var code []byte
	for word := range strings.SplitSeq(words, ", ") {
		code = binary.LittleEndian.AppendUint32(code, uint32(must.Get(strconv.ParseUint(word, 0, 32))))
	}
	in := new(isa.Inst)
	if decoder.Decode(in, code) != nil {
		in.Op = isa.Invalid
	}
	return in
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

// Captured returns the operations that are held to results from cards of a processor's architecture.
func Captured(p *emutarget.Processor) map[isa.Op]bool {
	ops := map[isa.Op]bool{}
	for _, c := range captures() {
		if c.isFor(p) {
			ops[c.op(p)] = true
		}
	}
	return ops
}

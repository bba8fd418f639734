package semantics

import (
	"errors"
	"maps"
	"regexp"
	"strconv"
	"strings"
)

// A waveCapture is what a matrix instruction left in some registers of a wave. It is some lines of a wave_*.txt:
//
//	case CARD WAVESIZE MODE | ASSEMBLY
//	v0 = WORDS
//	want v8 = WORDS
//	want v9[LANE] = WORD
//
// WORDS are one for each lane, or one for all. Other registers start as 0, or with "again" for "case", as they did in
// the capture before.
type waveCapture struct {
	lanes  int
	inputs map[int][]uint64 // by register
	wanted []capturedWord
}

type capturedWord struct {
	register, lane int
	bits           uint64
}

var (
	waveHeading  = regexp.MustCompile(`^(case|again) (\w+) (32|64) (\w+) \| (.+)$`)
	waveRegister = regexp.MustCompile(`^(want )?v(\d+)(?:\[(\d+)\])? = (.+)$`)
)

// parseWave appends c to the captures so far, if the line starts one. Otherwise it adds the line to the last.
func (c *capture) parseWave(line string, all []capture) (_ []capture, err error) {
	var last *waveCapture
	if len(all) > 0 && all[len(all)-1].file == c.file {
		last = all[len(all)-1].wave
	}
	if parts := waveHeading.FindStringSubmatch(line); parts != nil {
		c.cards, c.assembly, c.wave = parts[2:3], parts[5], &waveCapture{inputs: map[int][]uint64{}}
		c.wave.lanes, _ = strconv.Atoi(parts[3])
		if parts[1] == "again" && last != nil {
			maps.Copy(c.wave.inputs, last.inputs)
		}
		c.modes, err = hexWords(parts[4])
		return append(all, *c), err
	}
	parts := waveRegister.FindStringSubmatch(line)
	if parts == nil || last == nil {
		return nil, errors.New("want a case, or a register after one")
	}
	words, err := hexWords(parts[4])
	if err != nil || len(words) != 1 && len(words) != last.lanes {
		return nil, errors.Join(err, errors.New("want one word, or one for each lane"))
	}
	register, _ := strconv.Atoi(parts[2])
	if parts[1] == "" {
		last.inputs[register] = words
		return all, nil
	}
	for lane := range last.lanes {
		if parts[3] == "" || parts[3] == strconv.Itoa(lane) {
			last.wanted = append(last.wanted, capturedWord{register, lane, words[lane%len(words)]})
		}
	}
	return all, nil
}

// An elementCapture is one element of a matrix product, with its factors in the order in which they are added. It is a
// line of an element_*.txt, whose ASSEMBLY has no operands:
//
//	CARD | ASSEMBLY | a row of A | a column of B | C | D
type elementCapture struct {
	row, column []uint64
	c, d        uint64
}

func (c *capture) parseElement(line string) (err error) {
	fields := strings.Split(line, " | ")
	if len(fields) != 6 {
		return errors.New("want six fields")
	}
	var words [4][]uint64
	for i := range words {
		if words[i], err = hexWords(fields[2+i]); err != nil {
			return err
		}
	}
	if len(words[0]) != len(words[1]) || len(words[2]) != 1 || len(words[3]) != 1 {
		return errors.New("want a row and a column of one length, and two numbers")
	}
	c.cards, c.assembly = fields[:1], fields[1]
	c.element = &elementCapture{words[0], words[1], words[2][0], words[3][0]}
	return nil
}

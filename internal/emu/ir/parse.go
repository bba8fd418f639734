package ir

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Parse reads the text form, which print.go describes, and verifies the result. It simplifies nothing. Names are free:
// which values are uniform follows from their operands.
func Parse(text string) (*Func, error) {
	p := &parser{values: map[string]*Value{}, blocks: map[string]*Block{}}
	lines := strings.Split(text, "\n")
	// The first pass declares the names, so that the second can use them before their definitions.
	for _, read := range []func(string, []string) error{p.declare, p.define} {
		for i, line := range lines {
			if words := strings.Fields(line); len(words) > 0 && words[0][0] != '#' {
				if err := read(line, words); err != nil {
					return nil, fmt.Errorf("line %d: %w", i+1, err)
				}
			}
		}
	}
	if p.Builder == nil || len(p.f.Blocks) == 0 {
		return nil, errors.New("there is no block")
	}
	for _, b := range p.f.Blocks {
		if err := b.checkEdges(); err != nil {
			return nil, fmt.Errorf("%v: %w", b, err)
		}
		for _, phi := range b.Phis {
			if len(phi.Args) != len(b.Preds) {
				return nil, fmt.Errorf("%v: %w", b, errPhiOperands)
			}
		}
	}
	p.f.SortBlocks()
	p.f.FindUniform()
	if err := p.f.Verify(); err != nil {
		return nil, err
	}
	return p.f, nil
}

type parser struct {
	*Builder
	values map[string]*Value
	blocks map[string]*Block
}

func isDefinition(words []string) bool { return len(words) >= 4 && words[2] == "=" }

func (p *parser) declare(line string, words []string) error {
	switch label, isLabel := strings.CutSuffix(words[0], ":"); {
	case p.Builder == nil:
		p.Builder = Edit(&Func{tables: map[string]*Value{}})
		s := &p.f.Shape
		n, _ := fmt.Sscanf(strings.TrimSpace(line), "func lanes=%d shape=%dx%dx%d", &p.f.Lanes, &s[0], &s[1], &s[2])
		if n != 3*len(words)-5 || p.f.Lanes != 32 && p.f.Lanes != MaxLanes {
			return errors.New("want func lanes=32 or 64, and perhaps shape=XxYxZ")
		}
	case p.blocks[label] != nil && isLabel, p.values[words[0]] != nil:
		return fmt.Errorf("%s is defined twice", label)
	case isLabel:
		p.blocks[label] = p.NewBlock()
	case len(p.blocks) == 0:
		return errors.New("want the label of a block")
	case isDefinition(words):
		op := slices.IndexFunc(ops[:], func(info opInfo) bool { return info.name == words[3] })
		t := slices.Index(typeNames, words[1])
		if op <= int(Undef) || t < 0 {
			return fmt.Errorf("no operation %s of type %s", words[3], words[1])
		}
		v := p.f.NewValue(Undef, Type(t), 0)
		if v.Op = Op(op); v.Op == Load || v.Op == Store || v.Op == Atomic {
			v.detail = new(Access)
		}
		p.values[words[0]] = v
	}
	return nil
}

func (p *parser) define(line string, words []string) (err error) {
	switch label, isLabel := strings.CutSuffix(words[0], ":"); {
	case words[0] == "func":
	case isLabel:
		p.block = p.blocks[label]
		p.block.Preds, err = p.blockList(words[1:])
	case p.block.Exit != 0:
		return errors.New("the block has already ended")
	case isDefinition(words):
		return p.value(p.values[words[0]], words[4:])
	default:
		return p.exit(line, words)
	}
	return err
}

func (p *parser) blockList(names []string) (blocks []*Block, err error) {
	for _, name := range names {
		if p.blocks[name] == nil {
			return nil, fmt.Errorf("no block %s", name)
		}
		blocks = append(blocks, p.blocks[name])
	}
	return blocks, nil
}

func (p *parser) value(v *Value, words []string) error {
	attributes := v.attributes()
	for _, word := range words {
		if slices.ContainsFunc(attributes, func(a attribute) bool { return a.parse(word) }) {
			continue
		}
		arg, err := p.operand(word)
		if err != nil {
			return err
		}
		v.Args, arg.uses = append(v.Args, arg), arg.uses+1
	}
	if a := v.Access(); a != nil && (len(v.Args) < 2 || a.Size < 1 || a.Size > 64) {
		return fmt.Errorf("%v needs a size, an address and a mask", v.Op)
	}
	if v.Op == Phi {
		v.Block, p.block.Phis = p.block, append(p.block.Phis, v)
	} else {
		p.Append(v)
	}
	return nil
}

// parse sets the attribute, if the word is for it.
func (a attribute) parse(word string) bool {
	if i := slices.Index(a.names, word); i >= 0 {
		a.set(uint64(i))
		return true
	}
	digits, ok := strings.CutPrefix(word, a.key+"=")
	n, err := strconv.ParseUint(digits, 0, 64)
	if ok = ok && err == nil && a.names == nil; ok {
		a.set(n)
	}
	return ok
}

func (p *parser) operand(word string) (*Value, error) {
	digits, wide := strings.CutSuffix(word, "L")
	n, notNumber := strconv.ParseUint(digits, 0, 32<<bit(wide))
	typeName, elements, isTable := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(word, "undef."), "}"), "{")
	switch t := slices.Index(typeNames, typeName); {
	case p.values[word] != nil:
		return p.values[word], nil
	case word == "true" || word == "false":
		return p.Bool(word == "true"), nil
	case notNumber == nil:
		return p.Const(I32+Type(bit(wide)), n), nil
	case t > 0 && !isTable:
		return p.Undef(Type(t)), nil
	case t > 0 && strings.Count(elements, ",") == p.f.Lanes-1:
		var err error
		lanes := strings.Split(elements, ",")
		table := p.Table(Type(t), func(lane int) uint64 {
			n, cause := strconv.ParseUint(lanes[lane], 0, 64)
			err = errors.Join(err, cause)
			return n
		})
		return table, err
	}
	return nil, fmt.Errorf("%s is neither an operand nor an attribute", word)
}

func (p *parser) exit(line string, words []string) (err error) {
	b, rest := p.block, words[1:]
	for exit := range exits {
		if exits[exit].name == words[0] {
			b.Exit = Exit(exit)
		}
	}
	switch {
	case b.Exit == 0 || exits[b.Exit].control != Void && len(rest) == 0:
		return errors.New("want a definition or an exit")
	case b.Exit == Trap:
		_, err = fmt.Sscanf(strings.TrimSpace(line), "trap pc=%v %q", &b.PC, &b.Reason)
		return err
	case exits[b.Exit].control != Void:
		if b.Control, err = p.operand(rest[0]); err != nil {
			return err
		}
		b.Control.uses++
		rest = rest[1:]
	}
	b.Succs, err = p.blockList(rest)
	return err
}

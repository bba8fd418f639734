package ir

import "slices"

// Helper names a pure function of one lane that is too rare or too intricate to be an operation. Each engine supplies
// them all; those for the CPU run [Value.Evaluator]. A helper is applied to inactive lanes too, so it accepts any bits.
type Helper uint8

// The helpers.
const (
	QuadMask         Helper = iota // a bit for each group of four bits that has one set
	ReplicateBits                  // each bit twice
	TwoOverPiSegment               // (angle, index): 53 of the bits of 2/π that matter to the angle's reduction
	FMADirected                    // a*b + c of doubles, rounded as the mode says and returned as a double
	ScaleDirected                  // a * 2^b, likewise
	UnpackComponent                // (128 bits of an element, DataFormat): a component, as a register holds it
	PackWord                       // (four components, DataFormat): a word of their element
	NumHelpers
)

var helpers = [NumHelpers]struct {
	name     string
	operands []Type
	result   Type
	apply    func(m Mode, a, b, c uint64) uint64
}{
	QuadMask:         {"quadmask", []Type{I64}, I32, quadMask},
	ReplicateBits:    {"bitreplicate", []Type{I32}, I64, replicateBits},
	TwoOverPiSegment: {"trigpreop", []Type{I64, I32}, I64, twoOverPiSegment},
	FMADirected:      {"fmadirected", []Type{I64, I64, I64}, I64, multiplyAddDirected},
	ScaleDirected:    {"scaledirected", []Type{I64, I32}, I64, scaleDirected},
	UnpackComponent:  {"unpack", []Type{I64, I64, I64}, I32, unpackComponent},
	PackWord:         {"pack", []Type{I64, I64, I64}, I32, packWord},
}

func (h Helper) String() string { return helpers[h].name }

func (h Helper) takes(args []*Value) bool { return hasTypes(args, helpers[h].operands...) }

func (h Helper) evaluator(m Mode) Evaluator {
	return laneFunc(func(a, b, c uint64) uint64 { return helpers[h].apply(m, a, b, c) }).evaluator(helpers[h].result)
}

func hasTypes(args []*Value, types ...Type) bool {
	return slices.EqualFunc(args, types, func(v *Value, t Type) bool { return v.Type == t })
}

// Helper returns the function that a Call applies.
func (v *Value) Helper() Helper { return Helper(v.Aux >> 16) }

// Call applies a helper, lane by lane.
func (b *Builder) Call(h Helper, m Mode, args ...*Value) *Value {
	check(h.takes(args), Call)
	return b.emit(Call, helpers[h].result, uint64(h)<<16|m.aux(), args...)
}

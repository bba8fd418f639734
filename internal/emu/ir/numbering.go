package ir

import "slices"

// valueSet finds a value that computes the same as another. It is an open-addressed table, since Go's maps would
// take most of the compiler's time.
type valueSet struct {
	slots []*Value
	count int
}

func (s *valueSet) reset() {
	clear(s.slots)
	s.count = 0
}

// slot returns where the equal of v is, or where v belongs.
func (s *valueSet) slot(v *Value) **Value {
	if s.count++; 2*s.count > len(s.slots) {
		s.grow()
	}
	for i := v.hash(); ; i++ {
		at := &s.slots[i&uint64(len(s.slots)-1)]
		if *at == nil {
			return at
		}
		if (*at).equals(v) {
			s.count--
			return at
		}
	}
}

func (s *valueSet) grow() {
	old := s.slots
	s.slots, s.count = make([]*Value, max(4*len(old), 512)), 1
	for _, v := range old {
		if v != nil {
			*s.slot(v) = v
		}
	}
}

// hash does not depend on the order of the operands.
func (v *Value) hash() uint64 {
	const golden = 0x9e3779b97f4a7c15
	h := (v.Aux^v.Aux>>32)*golden + uint64(v.Op)<<2 + uint64(v.Type)
	for _, arg := range v.Args {
		h += uint64(arg.ID+1) * uint64(arg.ID+1) << 8
	}
	return h * golden >> 32
}

func (v *Value) equals(w *Value) bool {
	if v.Op != w.Op || v.Aux != w.Aux || v.Type != w.Type {
		return false
	}
	return slices.Equal(v.Args, w.Args) || v.Op.Commutes() && v.Args[0] == w.Args[1] && v.Args[1] == w.Args[0]
}

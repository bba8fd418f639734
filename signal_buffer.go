package doorbell

// Buffer returns the signal as a buffer of one element, for generated bindings, which take a *Buffer[int64] where a
// kernel takes an int64_t*. Passing it to a kernel is the same as passing the signal. It shares the signal's lifetime,
// and needs no closing.
func (s *Signal) Buffer() *Buffer[int64] {
	if s == nil {
		return nil
	}
	return &Buffer[int64]{view{owner: s.owner, len: 1, addr: s.addr, size: sizeOf[int64]()}}
}

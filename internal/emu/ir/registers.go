package ir

// Reg names a register that carries an I32 across a Jump, from one Func to the next.
type Reg uint16

// How many registers there are of each kind.
const (
	NumScalars = 144
	NumVectors = 512
)

const firstVector Reg = NumScalars

// Scalar returns a scalar register. It must only be given uniform values.
func Scalar(n int) Reg { return Reg(n) }

// Vector returns a vector register.
func Vector(n int) Reg { return firstVector + Reg(n) }

// Index returns the register's number among the scalars or among the vectors, and which of them it is.
func (r Reg) Index() (n int, vector bool) {
	if r >= firstVector {
		return int(r - firstVector), true
	}
	return int(r), false
}

// ReadReg returns a register as the previous Func left it.
func (b *Builder) ReadReg(r Reg) *Value { return b.emit(ReadReg, I32, uint64(r)) }

// WriteReg leaves a value in a register for the next Func.
func (b *Builder) WriteReg(r Reg, v *Value) { b.Append(b.f.NewValue(WriteReg, Void, uint64(r), v)) }

package amd64

import (
	"slices"

	"github.com/doorbell/doorbell/internal/emu/ir"
)

// Kernels copy 16 bytes a lane from global to shared memory, often a round of their loop later. Turning those bytes
// into a vector for each word, and back, would cost more than the copy. So they stay as they lie in memory.

// quad is the four words of a lane's 16 bytes.
type quad [4]*ir.Value

// copied is a quad that is at hand as records: the results of one load, or phis, that are only stored.
type copied struct {
	records [][4]vreg // by part
	uses    int       // as a whole, by stores and by phis that are copied
}

// operand returns what flows into a quad of phis along one edge.
func (q quad) operand(pred int) quad {
	return quad{q[0].Args[pred], q[1].Args[pred], q[2].Args[pred], q[3].Args[pred]}
}

// operands is operand for each edge.
func (q quad) operands() []quad {
	if q[0].Op != ir.Phi {
		return nil
	}
	operands := make([]quad, len(q[0].Args))
	for pred := range operands {
		operands[pred] = q.operand(pred)
	}
	return operands
}

// findCopies fills l.copies.
func (l *lowering) findCopies() {
	var count func(q quad)
	count = func(q quad) {
		if l.copies[q] != nil {
			l.copies[q].uses++
		} else if l.isLoaded(q) || l.isMerged(q) {
			l.copies[q] = &copied{uses: 1}
			for _, operand := range q.operands() {
				count(operand)
			}
		}
	}
	for v := range l.f.AllValues {
		if v.Op == ir.Store && v.Access().Size == 16 {
			count(quad(v.Args[2:]))
		}
	}
	var dropIfTakenApart func(q quad)
	dropIfTakenApart = func(q quad) {
		c := l.copies[q]
		if c == nil || !slices.ContainsFunc(q[:], func(word *ir.Value) bool { return word.Uses() != c.uses }) {
			return
		}
		delete(l.copies, q)
		for _, operand := range q.operands() {
			if c := l.copies[operand]; c != nil {
				c.uses--
				dropIfTakenApart(operand)
			}
		}
	}
	for q := range l.copies {
		dropIfTakenApart(q)
	}
	for q := range l.copies {
		for _, word := range q {
			l.forms[word.ID].quad = &q
		}
		if q[0].Op == ir.Extract {
			l.forms[q[0].Args[0].ID].quad = &q
		}
	}
}

// isLoaded reports whether a quad is the results of a load that is in no run.
func (l *lowering) isLoaded(q quad) bool {
	for i, word := range q {
		if !word.IsLoaded() || !word.Varying || word.Args[0] != q[0].Args[0] || int(word.Aux) != i {
			return false
		}
	}
	return l.forms[q[0].Args[0].ID].run == nil
}

// isMerged reports whether a quad is four phis of one block, none of which is an array.
func (l *lowering) isMerged(q quad) bool {
	for i, v := range q {
		if v.Op != ir.Phi || !v.Varying || v.Block != q[0].Block || l.forms[v.ID].isArray || slices.Contains(q[:i], v) {
			return false
		}
	}
	return true
}

// quadRecords returns part n of any quad, laid out as in memory.
func (l *lowering) quadRecords(q quad, n int) []vreg {
	if c := l.copies[q]; c != nil {
		return c.records[n][:]
	}
	return l.interleave(l.part(q[0], n)[0], l.part(q[1], n)[0], l.part(q[2], n)[0], l.part(q[3], n)[0])
}

// readRecords appends a part to the records of a load.
func (r *reader) readRecords(c *copied, at places) {
	var records [4]vreg
	for i := range records {
		lanes := at[i*r.partLanes()/4:][:r.partLanes()/4]
		if r.strideOf(lanes) == 16 {
			records[i] = r.load(window{start: lanes[0], size: int32(r.vectorSize)})
		} else {
			records[i] = r.inserted(16, 16, func(piece int) int32 { return lanes[piece] })
		}
	}
	c.records = append(c.records, records)
}

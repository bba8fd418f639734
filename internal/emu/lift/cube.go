package lift

import "github.com/doorbell/doorbell/internal/emu/ir"

// The instructions that project a direction onto a cube. In every mode they compare a denormal as zero, and copy it as
// it is.

func onDirection(f formula) emitter {
	return scalingInAnyDenormalMode(vector(f, f32.keepingDenormals()))
}

// byMajorAxis picks one of three values by the coordinate of a direction that has the largest magnitude.
func (l *lifter) byMajorAxis(x, y, z, forX, forY, forZ value) value {
	size := func(a value) value { return l.Abs(l.flush(single, a)) }
	reaches := func(a, b value) value { return l.FCmp(ir.Greater|ir.Equal, size(a), size(b)) }
	return l.choose(l.and(reaches(z, x), reaches(z, y)), forZ, l.choose(reaches(y, x), forY, forX))
}

func (l *lifter) pointsBack(a value) value { return l.Compare(l.flush(single, a), ir.Less, 0) }

// flippedBy negates a if b is less than zero.
func (l *lifter) flippedBy(a, b value) value { return l.choose(l.pointsBack(b), l.Neg(a), a) }

func cubeFace(l *lifter, x, y, z value) value {
	face := func(a value, id float64) value { return l.choose(l.pointsBack(a), l.Float(a, id+1), l.Float(a, id)) }
	return l.byMajorAxis(x, y, z, face(x, 0), face(y, 2), face(z, 4))
}

func cubeS(l *lifter, x, y, z value) value {
	return l.byMajorAxis(x, y, z, l.flippedBy(l.Neg(z), x), x, l.flippedBy(x, z))
}

func cubeT(l *lifter, x, y, z value) value {
	return l.byMajorAxis(x, y, z, l.Neg(y), l.flippedBy(z, y), l.Neg(y))
}

// cubeMajorAxis adds a zero to twice the coordinate, as the sign of a zero result shows.
func cubeMajorAxis(l *lifter, x, y, z value) value {
	return fusedMultiplyAdd(l, l.flush(single, l.byMajorAxis(x, y, z, x, y, z)), l.Float(x, 2), l.Float(x, 0))
}

package ir

import "math/bits"

// Shape is what a Func knows of its group's size. Work-items are numbered along X first, and lie in waves as they would
// in a group of this size, whose sides are powers of two. The zero value knows nothing.
type Shape [3]uint16

// ShapeOf returns the shape for a group's size. It rounds up where that changes no wave, so that few sizes need code of
// their own. The last side that is not 1 must count on through the lanes that hold no work-item.
func ShapeOf(size [3]uint32, lanes int) Shape {
	shape, left := Shape{1, 1, 1}, uint32(lanes)
	for axis, side := range size {
		rounded := uint32(1) << bits.Len32(side-1)
		switch {
		case axis == LastAxis(size):
			shape[axis] = uint16(max(rounded, left))
			return shape
		case side%left != 0 && left%side != 0:
			return Shape{}
		}
		shape[axis], left = uint16(rounded), max(left/side, 1)
	}
	return shape
}

// LastAxis returns the last along which a group has more than one work-item, or else X.
func LastAxis(size [3]uint32) int {
	axis := 2
	for axis > 0 && size[axis] == 1 {
		axis--
	}
	return axis
}

package wave

import "encoding/binary"

// Unpack reads a field of each lane's record.
func Unpack(lanes []uint64, records []byte, stride, size int) {
	if size == 4 { // It is worth a loop of its own.
		for i := range lanes {
			lanes[i] = uint64(binary.LittleEndian.Uint32(records[i*stride:]))
		}
		return
	}
	for i := range lanes {
		switch field := records[i*stride:]; size {
		case 8:
			lanes[i] = binary.LittleEndian.Uint64(field)
		case 2:
			lanes[i] = uint64(binary.LittleEndian.Uint16(field))
		default:
			lanes[i] = uint64(field[0])
		}
	}
}

// Pack writes a field of each lane's record.
func Pack(records []byte, lanes []uint64, stride, size int) {
	for i, element := range lanes {
		switch field := records[i*stride:]; size {
		case 4:
			binary.LittleEndian.PutUint32(field, uint32(element))
		case 8:
			binary.LittleEndian.PutUint64(field, element)
		case 2:
			binary.LittleEndian.PutUint16(field, uint16(element))
		default:
			field[0] = byte(element)
		}
	}
}

package wave

import "encoding/binary"

// Unpack reads a field of 4 or 8 bytes from each lane's record.
func Unpack(lanes []uint64, records []byte, pitch, size int) {
	for i := range lanes {
		lanes[i] = element(records[i*pitch:][:size])
	}
}

// Pack writes a field of 4 or 8 bytes to each lane's record.
func Pack(records []byte, lanes []uint64, pitch, size int) {
	for i, value := range lanes {
		putElement(records[i*pitch:][:size], value)
	}
}

func element(data []byte) uint64 {
	if len(data) == 4 {
		return uint64(binary.LittleEndian.Uint32(data))
	}
	return binary.LittleEndian.Uint64(data)
}

func putElement(data []byte, value uint64) {
	if len(data) == 4 {
		binary.LittleEndian.PutUint32(data, uint32(value))
	} else {
		binary.LittleEndian.PutUint64(data, value)
	}
}

package mem

// File is memory that processes can share by passing its descriptor. It has no name, so it is gone with the last
// descriptor and mapping.
type File struct {
	FD   int
	Size uint64 // a whole number of pages
	Tag  uint64 // what its maker says of it, which another process cannot trust
}

package doorbell

// Dim is an extent in three dimensions. Y or Z left at 0 means 1.
type Dim struct{ X, Y, Z int }

// Grid is the shape of a launch.
type Grid struct {
	Groups      Dim // CUDA's gridDim
	GroupSize   Dim // CUDA's blockDim
	SharedBytes int // dynamic shared memory for each group
}

// Cover returns a one-dimensional grid with just enough groups for n work-items. The last group may reach past n, so
// the kernel must check its index. If n or groupSize is not positive, [Queue.Launch] refuses the result.
func Cover(n, groupSize int) Grid {
	g := Grid{GroupSize: Dim{X: groupSize}}
	if n > 0 && groupSize > 0 {
		g.Groups.X = (n-1)/groupSize + 1
	}
	return g
}

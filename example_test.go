package doorbell_test

import (
	"context"
	"fmt"
	"os"

	"github.com/doorbell/doorbell"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// This runs a kernel that `doorbell gen` has compiled, on the best device that the machine has:
//
//	extern "C" __global__ void saxpy(float *y, const float *x, float a, unsigned n)
func Example() {
	ctx := context.Background()
	device, err := doorbell.Open("")
	check(err)
	defer device.Close() // and with it all that follows

	image, err := os.ReadFile("internal/conformance/testdata/kernels.bundle")
	check(err)
	program, err := device.Load(ctx, image)
	check(err)
	saxpy, err := program.Kernel("saxpy")
	check(err)
	queue, err := device.NewQueue()
	check(err)

	x, err := doorbell.Alloc[float32](device, 4)
	check(err)
	y, err := doorbell.Alloc[float32](device, 4)
	check(err)
	check(x.Write(ctx, queue, []float32{1, 2, 3, 4}))
	check(y.Fill(ctx, queue, 0.5))
	check(queue.Launch(ctx, saxpy, doorbell.Cover(y.Len(), 64), y, x, float32(10), uint32(y.Len())))

	result := make([]float32, y.Len())
	check(y.Read(ctx, queue, result))
	fmt.Println(result)
	// Output: [10.5 20.5 30.5 40.5]
}

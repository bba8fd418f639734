package doorbell_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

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
	defer device.Close()

	image, err := os.ReadFile("internal/test/conformance/testdata/kernels.bundle")
	check(err)
	program, err := device.Load(ctx, image)
	check(err)
	saxpy, err := program.Kernel("saxpy")
	check(err)
	queue, err := device.NewQueue()
	check(err)
	defer queue.Close()

	x, err := doorbell.Alloc[float32](device, 4)
	check(err)
	defer x.Close()
	y, err := doorbell.Alloc[float32](device, 4)
	check(err)
	defer y.Close()
	check(x.Write(ctx, queue, []float32{1, 2, 3, 4}))
	check(y.Fill(ctx, queue, 0.5))
	check(queue.Launch(ctx, saxpy, doorbell.Cover(y.Len(), 64), y, x, float32(10), uint32(y.Len())))

	result := make([]float32, y.Len())
	check(y.Read(ctx, queue, result))
	fmt.Println(result)
	// Output: [10.5 20.5 30.5 40.5]
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

// start opens a device, with a queue and the kernels of these examples.
func start(name string) (context.Context, *doorbell.Device, *doorbell.Queue, *doorbell.Program) {
	ctx, device := context.Background(), must(doorbell.Open(name))
	image := must(os.ReadFile("internal/test/conformance/testdata/kernels.bundle"))
	return ctx, device, must(device.NewQueue()), must(device.Load(ctx, image))
}

func ExampleOpen() {
	device, err := doorbell.Open("soft")
	check(err)
	defer device.Close()
	fmt.Println(device.Info().Name, device.Info().WaveSize)
	// Output: soft:gfx1030 32
}

func ExampleCover() {
	grid := doorbell.Cover(1000, 256)
	fmt.Println(grid.Groups.X, "groups of", grid.GroupSize.X)
	// Output: 4 groups of 256
}

func ExampleProgram_Kernel() {
	_, device, queue, program := start("")
	defer device.Close()
	defer queue.Close()

	fmt.Println(must(program.Kernel("saxpy")).Info().ArgSizes)
	_, err := program.Kernel("saxby")
	fmt.Println(err)
	// Output:
	// [8 8 4 4]
	// doorbell: kernel "saxby": not found: did you mean "saxpy"?
}

// The program has:
//
//	__device__ unsigned counter = 7;
//	__global__ void bump() { counter++; }
func ExampleGlobal() {
	ctx, device, queue, program := start("")
	defer device.Close()
	defer queue.Close()

	counter := must(doorbell.Global[uint32](program, "counter"))
	check(queue.Launch(ctx, must(program.Kernel("bump")), doorbell.Cover(1, 1)))
	value := make([]uint32, counter.Len())
	check(counter.Read(ctx, queue, value))
	fmt.Println(value)
	// Output: [8]
}

func ExampleBuffer_Slice() {
	ctx, device, queue, _ := start("")
	defer device.Close()
	defer queue.Close()

	b := must(doorbell.Alloc[int32](device, 6))
	defer b.Close()
	check(b.Fill(ctx, queue, 0))
	check(b.Slice(2, 4).Write(ctx, queue, []int32{7, 8}))
	values := make([]int32, b.Len())
	check(b.Read(ctx, queue, values))
	fmt.Println(values)
	// Output: [0 0 7 8 0 0]
}

// A kernel works on a Go slice in place.
func ExamplePin() {
	ctx, device, queue, program := start("")
	defer device.Close()
	defer queue.Close()

	values := []float32{1, 2, 3}
	x := must(doorbell.Pin(device, values))
	defer x.Close()
	check(queue.Launch(ctx, must(program.Kernel("saxpy")), doorbell.Cover(3, 32), x, x, float32(9), uint32(3)))
	check(queue.Sync(ctx))
	fmt.Println(values)
	// Output: [10 20 30]
}

// The kernel follows pointers that it finds in memory:
//
//	struct Span { const unsigned *data; unsigned length; };
//	__global__ void sum_spans(unsigned *out, const Span *spans, unsigned count)
func ExampleUses() {
	ctx, device, queue, program := start("")
	defer device.Close()
	defer queue.Close()

	type span struct {
		data      uint64
		length, _ uint32
	}
	data, sum := must(doorbell.Alloc[uint32](device, 5)), must(doorbell.AllocHost[uint32](device, 1))
	defer sum.Close()
	check(data.Fill(ctx, queue, 3))
	spans := must(doorbell.AllocHost[span](device, 1))
	defer spans.Close()
	spans.Host()[0] = span{data: data.Addr(), length: 5}

	sumSpans := must(program.Kernel("sum_spans"))
	check(queue.Launch(ctx, sumSpans, doorbell.Cover(1, 1), sum, spans, uint32(1), doorbell.Uses(data)))
	data.Close() // it lasts until the kernel has finished
	check(queue.Sync(ctx))
	fmt.Println(sum.Host())
	// Output: [15]
}

func ExampleQueue_Wait() {
	ctx, device, producer, _ := start("")
	defer device.Close()
	defer producer.Close()
	consumer := must(device.NewQueue())
	defer consumer.Close()

	b := must(doorbell.Alloc[int32](device, 3))
	defer b.Close()
	check(b.Fill(ctx, producer, 42))
	check(consumer.Wait(must(producer.Record()))) // returns at once
	values := make([]int32, b.Len())
	check(b.Read(ctx, consumer, values))
	fmt.Println(values)
	// Output: [42 42 42]
}

func ExampleQueue_Call() {
	ctx, device, queue, _ := start("")
	defer device.Close()
	defer queue.Close()

	b := must(doorbell.AllocHost[int32](device, 2))
	defer b.Close()
	for round := range int32(3) {
		check(b.Fill(ctx, queue, round))
		check(queue.Call(ctx, func(context.Context) error {
			_, err := fmt.Println(b.Host())
			return err
		}))
	}
	check(queue.Sync(ctx))
	// Output:
	// [0 0]
	// [1 1]
	// [2 2]
}

func ExampleEvent_Done() {
	ctx, device, queue, _ := start("")
	defer device.Close()
	defer queue.Close()

	b := must(doorbell.Alloc[byte](device, 1<<20))
	defer b.Close()
	check(b.Fill(ctx, queue, 1))
	event := must(queue.Record())
	select {
	case <-event.Done():
		fmt.Println(event.Query())
	case <-time.After(time.Minute):
		fmt.Println("still running")
	}
	// Output: true <nil>
}

// The kernel lasts for as many nanoseconds as it is told.
func ExampleEvent_Since() {
	ctx, device, queue, program := start("")
	defer device.Close()
	defer queue.Close()

	before := must(queue.RecordTimed())
	check(queue.Launch(ctx, must(program.Kernel("delay")), doorbell.Cover(1, 1), uint64(2*time.Millisecond)))
	after := must(queue.RecordTimed())
	check(after.Sync(ctx))
	fmt.Println(must(after.Since(before)) > time.Millisecond)
	// Output: true
}

// While it runs, the kernel answers each odd number with the next even one.
func ExampleSignal() {
	ctx, device, queue, program := start("")
	defer device.Close()
	defer queue.Close()

	signal := must(device.NewSignal(0))
	defer signal.Close()
	check(queue.Launch(ctx, must(program.Kernel("ping_pong")), doorbell.Cover(1, 1), signal, int64(2)))
	for _, ping := range []int64{1, 3} {
		signal.Store(ping)
		check(signal.Sync(ctx, doorbell.NotEqual, ping))
		fmt.Println(ping, signal.Load())
	}
	// Output:
	// 1 2
	// 3 4
}

// The software GPU catches an access that is one element too far. The error sticks to that queue alone.
func Example_fault() {
	ctx, device, queue, program := start("soft")
	defer device.Close()
	defer queue.Close()

	x := must(doorbell.Alloc[float32](device, 4))
	defer x.Close()
	check(x.Fill(ctx, queue, 0))
	check(queue.Launch(ctx, must(program.Kernel("saxpy")), doorbell.Cover(5, 32), x, x, float32(1), uint32(5)))
	fmt.Println(errors.Is(queue.Sync(ctx), doorbell.ErrFault), device.Err())
	// Output: true <nil>
}

// Saxpy computes y += a*x on the best device at hand. It is the smallest whole program.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/doorbell/doorbell"
)

//go:generate go run ../../cmd/doorbell gen saxpy.cu

func main() {
	device, err := doorbell.Open("")
	if err != nil {
		log.Fatal(err)
	}
	x, y := []float32{1, 2, 3, 4}, []float32{0.5, 0.5, 0.5, 0.5}
	if err := errors.Join(saxpy(context.Background(), device, 10, x, y), device.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(y, "on", device.Info().Model)
}

// saxpy adds a*x to y, which must be as long as x.
func saxpy(ctx context.Context, device *doorbell.Device, a float32, x, y []float32) error {
	if len(x) == 0 {
		return nil // a grid cannot be empty
	}
	program, err := LoadSaxpy(ctx, device)
	if err != nil {
		return err
	}
	defer program.Close()
	queue, err := device.NewQueue()
	if err != nil {
		return err
	}
	defer queue.Close()
	deviceX, err := doorbell.Alloc[float32](device, len(x))
	if err != nil {
		return err
	}
	defer deviceX.Close()
	deviceY, err := doorbell.Alloc[float32](device, len(x))
	if err != nil {
		return err
	}
	defer deviceY.Close()

	// The queue keeps these in order, and only Read waits.
	if err := errors.Join(deviceX.Write(ctx, queue, x), deviceY.Write(ctx, queue, y)); err != nil {
		return err
	}
	if err := program.Saxpy(ctx, queue, doorbell.Cover(len(x), 256), int32(len(x)), a, deviceX, deviceY); err != nil {
		return err
	}
	return deviceY.Read(ctx, queue, y)
}

// Probe takes the steps that its arguments name, after that of an image with a saxpy kernel, and prints each outcome.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/doorbell/doorbell"
	"github.com/doorbell/doorbell/internal/test/must"
)

func main() {
	var device *doorbell.Device
	for _, step := range os.Args[2:] {
		var err error
		switch verb, what, _ := strings.Cut(step, "="); verb {
		case "deny":
			err = unix.Prctl(unix.PR_SET_MDWE, unix.PR_MDWE_REFUSE_EXEC_GAIN, 0, 0, 0)
		case "list":
			var infos []doorbell.DeviceInfo
			infos, err = doorbell.Devices()
			for _, info := range infos {
				fmt.Println(info.Name)
			}
		case "open":
			name, engine, _ := strings.Cut(what, ",")
			if device, err = doorbell.Open(name, doorbell.WithEngine(engine)); err == nil {
				fmt.Printf("%s on %s %q\n", device.Info().Backend, device.Info().Engine, device.Info().Fallback)
			}
		case "run":
			err = run(context.Background(), device)
		}
		if errors.Is(err, doorbell.ErrNoDevice) {
			fmt.Print("ErrNoDevice, ")
		}
		if err != nil {
			fmt.Println(err)
		}
	}
}

func run(ctx context.Context, d *doorbell.Device) error {
	saxpy := must.Get(must.Get(d.Load(ctx, must.Get(os.ReadFile(os.Args[1])))).Kernel("saxpy"))
	q, x := must.Get(d.NewQueue()), must.Get(doorbell.AllocHost[float32](d, 3))
	copy(x.Host(), []float32{1, 2, 3})
	if err := q.Launch(ctx, saxpy, doorbell.Cover(3, 64), int32(3), float32(2), x, x); err != nil {
		return err
	}
	if err := q.Sync(ctx); err != nil {
		return err
	}
	fmt.Println(x.Host())
	return nil
}

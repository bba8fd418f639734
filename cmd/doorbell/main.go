// Doorbell lists GPUs and compiles kernels for them. Run "doorbell help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"
)

// Exit statuses, as the go command has them.
const (
	statusFailed = 1
	statusUsage  = 2
)

type commands struct {
	Devices devicesCommand `cmd:"" help:"List the devices that can run kernels."`
	Exec    execCommand    `cmd:"" help:"Run a ROCm program on the software GPU."`
	Gen     genCommand     `cmd:"" help:"Compile CUDA-style kernel source into one bundle for AMD and NVIDIA GPUs."`
	Inspect inspectCommand `cmd:"" help:"Show the GPU code in a file, or check it against the software GPU."`
}

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parser := kong.Must(&commands{},
		kong.Name("doorbell"),
		kong.Description("Doorbell runs GPU kernels on NVIDIA and AMD cards, and on its own software GPU."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(ctx, (*context.Context)(nil)),
		genDefaults,
	)
	switch {
	case len(args) == 0:
		// A bare command is wrong usage, and gets the help on standard error.
		parser.Stdout = os.Stderr
		parser.Exit = func(int) { os.Exit(statusUsage) }
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	}
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "doorbell: %v\nRun '%s' for usage.\n", err, helpCommand(err))
		return statusUsage
	}
	if err := command.Run(); err != nil {
		fmt.Fprintf(os.Stderr, "doorbell: %v\n", err)
		if own, ok := errors.AsType[statusError](err); ok {
			return own.status
		}
		return statusFailed
	}
	return 0
}

// helpCommand returns the command that explains what was misused.
func helpCommand(err error) string {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context.Selected() != nil {
		return "doorbell help " + parse.Context.Selected().Name
	}
	return "doorbell help"
}

// Doorbell lists GPUs, compiles and inspects kernels, and runs programs. Run "doorbell help" for its commands.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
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
	Run     runCommand     `cmd:"" help:"Run a whole program that was built for the GPU."`
	Version versionCommand `cmd:"" help:"Print the version, as --version does."`
}

const description = `Doorbell runs GPU kernels on NVIDIA and AMD cards, and on its own software GPU.

Examples:

	doorbell devices
	doorbell gen kernels.cu
	doorbell exec -- ./my_hip_test`

// exitStatus ends the command with a status, and no message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) (status int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	parser := kong.Must(&commands{},
		kong.Name("doorbell"),
		kong.Description(description),
		kong.Groups{"llvm": "The same grid, in the flags of LLVM's loader:", "check": "Finding bugs:"},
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
		args = append(slices.DeleteFunc(args, func(arg string) bool { return arg == "help" }), "--help")
	case args[0] == "--version", args[0] == "-version":
		args[0] = "version"
	}
	command, err := parser.Parse(normalizeFlags(parser.Model.Node, args))
	if err != nil {
		fmt.Fprintf(os.Stderr, "doorbell: %v\nRun '%s' for usage.\n", err, helpCommand(err))
		return statusUsage
	}
	return reportError(command.Run())
}

// normalizeFlags adds a dash to long flags that have only one, as Go's tools and LLVM's loader accept them. It leaves
// alone the values of flags, and the arguments of a program.
func normalizeFlags(node *kong.Node, args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		if arg == "-" || !strings.HasPrefix(arg, "-") {
			if at := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == arg }); at >= 0 {
				node = node.Children[at]
			} else if len(node.Positional) == 0 || node.Positional[0].Passthrough {
				break
			}
			continue
		}
		name, _, hasValue := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		for _, flag := range slices.Concat(node.AllFlags(false)...) {
			long := name == flag.Name || slices.Contains(flag.Aliases, name)
			if long && arg[1] != '-' {
				args[i] = "-" + arg
			}
			if (long || name == string(flag.Short)) && !hasValue && !flag.IsBool() {
				i++
			}
		}
	}
	return args
}

// reportError prints a command's error, if it has one, and returns its exit status.
func reportError(err error) int {
	if status, silent := errors.AsType[exitStatus](err); silent || err == nil {
		return int(status)
	}
	// The package names itself in its errors, and once is enough.
	message := strings.TrimPrefix(strings.ReplaceAll(err.Error(), ": doorbell: ", ": "), "doorbell: ")
	if errors.Is(err, context.Canceled) {
		message = "interrupted"
	}
	fmt.Fprintln(os.Stderr, "doorbell:", message)
	if own, ok := errors.AsType[statusError](err); ok {
		return own.status
	}
	return statusFailed
}

// helpCommand returns the command that explains what was misused.
func helpCommand(err error) string {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context.Selected() != nil {
		return "doorbell help " + parse.Context.Selected().Name
	}
	return "doorbell help"
}

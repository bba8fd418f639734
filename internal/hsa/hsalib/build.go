package hsalib

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Build compiles the library into dir. It needs Go, a C compiler and the source of this module.
func Build(ctx context.Context, dir string) error {
	cc, err := findCompiler()
	if err != nil {
		return err
	}
	source, err := findSource(ctx)
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}

	compile := func(name string, args ...string) error {
		flags := []string{
			"-shared", "-fPIC", "-O2", "-o", filepath.Join(dir, name), "-Wl,-soname," + name,
			define("CORE_NAME", coreName), define("PLAIN_NAME", plainName), define("PROBE_NAME", probeName),
		}
		cmd := exec.CommandContext(ctx, cc[0], slices.Concat(cc[1:], flags, args, []string{"-ldl"})...)
		cmd.Dir = filepath.Join(source, "cmd", "libhsa", "front")
		_, err := output(cmd)
		return err
	}
	// The front goes first, since it is quick and shows whether the C compiler works.
	err = compile(Name, "atomics.c", "callers.c", "core.c", "driver.c", "entries.c", "faults.c", "fork.c",
		"handles.c", "hip.c", "interpose.c", "lookahead.c", "main_thread.c", "paths.c", "sysfs.c", "threads.c", "users.c",
		"-pthread", "-fvisibility=hidden",
		"-Wl,--push-state,--no-as-needed,-lrt,--pop-state", // for shm_open, before glibc 2.34
		"-Wl,--version-script=exports.map,-z,nodelete,--disable-new-dtags,-rpath,$ORIGIN")
	if err == nil {
		err = compile(probeName, "rocminfo.c")
	}
	if err != nil {
		return fmt.Errorf("%w\nThe C compiler must work, with the C library's headers (Debian: gcc libc6-dev)", err)
	}
	// Go must not preempt by signals, which are the program's.
	const linkerFlags = "-ldflags=-w -X runtime.godebugDefault=asyncpreemptoff=1"
	_, err = goCommand(ctx, source, "build", "-buildmode=c-shared", "-mod=readonly", "-trimpath", "-buildvcs=false",
		linkerFlags, "-o", filepath.Join(dir, coreName), "./cmd/libhsa")
	if err != nil {
		return err
	}
	if err := clearSignalTable(filepath.Join(dir, coreName)); err != nil {
		return fmt.Errorf("%s: %w", coreName, err)
	}
	_ = os.Remove(filepath.Join(dir, strings.TrimSuffix(coreName, ".so")+".h")) // cgo's, of no use to anyone
	if err := os.Symlink(Name, filepath.Join(dir, plainName)); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}

func define(name, value string) string { return fmt.Sprintf("-D%s=%q", name, value) }

// findCompiler returns a command and its first arguments.
func findCompiler() ([]string, error) {
	if cc := strings.Fields(os.Getenv("CC")); len(cc) > 0 {
		if _, err := exec.LookPath(cc[0]); err != nil {
			return nil, fmt.Errorf("it needs a C compiler, and CC names none: %w", err)
		}
		return cc, nil
	}
	for _, name := range []string{"gcc", "cc", "clang"} {
		if _, err := exec.LookPath(name); err == nil {
			return []string{name}, nil
		}
	}
	return nil, errors.New("it needs a C compiler, and there is none on PATH: install gcc or clang, or set CC")
}

// goCommand runs the go command for this machine, whatever the user's settings are meant to build, and returns its
// standard output.
func goCommand(ctx context.Context, dir string, args ...string) ([]byte, error) {
	tool, err := exec.LookPath("go")
	if err != nil {
		return nil, errors.New("it needs Go, and there is no go command on PATH")
	}
	// If GOFLAGS were empty, the user's file of settings would apply.
	env := append(environment(os.Environ()), "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH, "CGO_ENABLED=1",
		"GO111MODULE=on", "GOWORK=off", "GOFLAGS=-race=false")
	if cc, err := findCompiler(); err == nil {
		env.set("CC", strings.Join(cc, " "))
	}
	if err := ensureCaches(&env); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir, cmd.Env = dir, env
	return output(cmd)
}

// ensureCaches gives the go command somewhere to work when the home directory is missing, read-only or not the one in
// which the command was built.
func ensureCaches(env *environment) error {
	if modules := builtFromModuleCache(); modules != "" && env.get("GOMODCACHE") == "" {
		env.set("GOMODCACHE", modules)
	}
	root, err := writableRoot("")
	if err != nil {
		return err
	}
	builds := env.get("GOCACHE")
	if dir, err := os.UserCacheDir(); builds == "" && err == nil {
		builds = filepath.Join(dir, "go-build")
	}
	if !filepath.IsAbs(builds) || !makeWritable(builds) {
		env.set("GOCACHE", filepath.Join(root, "go-build"))
	}
	if home := env.get("HOME"); env.get("GOPATH") == "" && (!filepath.IsAbs(home) || !isWritable(home)) {
		env.set("GOPATH", filepath.Join(root, "go"))
	}
	return nil
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		said := bytes.TrimSpace(append(stderr.Bytes(), out...))
		return nil, fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, said)
	}
	return out, nil
}

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
)

type versionCommand struct {
	JSON bool `help:"Print a JSON object."`
}

func (*versionCommand) Help() string {
	return `Examples:

	doorbell --version
	doorbell version --json`
}

func (v *versionCommand) Run() error {
	build := struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		build.Version = info.Main.Version
	}
	if v.JSON {
		return json.NewEncoder(os.Stdout).Encode(build)
	}
	_, err := fmt.Println("doorbell version", build.Version, build.Go, build.Platform)
	return err
}

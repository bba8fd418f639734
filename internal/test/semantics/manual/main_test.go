package main

import (
	"bytes"
	"os"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestThePageIsCurrent(t *testing.T) {
	want, err := render()
	must.OK(t, err)
	got, err := os.ReadFile("../../../../docs/reference/instructions.md")
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("docs/reference/instructions.md is out of date: run go generate ./internal/test/semantics (error %v)", err)
	}
}

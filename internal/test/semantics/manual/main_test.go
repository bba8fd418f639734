package main

import (
	"bytes"
	"os"
	"testing"
)

func TestThePageIsCurrent(t *testing.T) {
	want, err := render()
	if err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile("../../../../docs/instructions.md")
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("docs/instructions.md is out of date: run go generate ./internal/test/semantics (error %v)", err)
	}
}

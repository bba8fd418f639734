package main

import (
	"bytes"
	"testing"

	"github.com/doorbell/doorbell/internal/test/must"
)

func TestThePageIsCurrent(t *testing.T) {
	if !bytes.Equal(must.ReadFile(t, "../../../../docs/reference/instructions.md"), must.Get(render())) {
		t.Error("docs/reference/instructions.md is out of date: run go generate ./internal/test/semantics")
	}
}

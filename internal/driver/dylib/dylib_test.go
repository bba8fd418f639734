//go:build linux

package dylib

import (
	"strings"
	"testing"
	"unsafe"
)

const libc = "libc.so.6"

func TestBindFindsWhatItCan(t *testing.T) {
	library, err := Loaded(libc)
	if err != nil {
		t.Skipf("the C library is not GNU's: %v", err)
	}
	var table Table
	first, strlen, second := table.Declare("no_first"), table.Declare("strlen"), table.Declare("no_second")
	if err := table.Bind(library); err == nil || !strings.Contains(err.Error(), first.Symbol) {
		t.Errorf("got %v, want an error that names %s", err, first.Symbol)
	}
	if first.Found() || second.Found() || !strlen.Found() {
		t.Fatalf("found %v, %v and %v, want only the second", first.Found(), strlen.Found(), second.Found())
	}
	text := CString("doorbell")
	if n := strlen.Call(uintptr(unsafe.Pointer(text))); n != 8 || GoString(text) != "doorbell" {
		t.Errorf("%q has %d bytes", GoString(text), n)
	}
}

func TestLoadedLoadsNothing(t *testing.T) {
	const unused = "libresolv.so.2"
	if _, err := Loaded(unused); err == nil {
		t.Skip(unused + " is in the process already")
	}
	if _, err := Open(unused); err != nil {
		t.Skipf("the C library is not GNU's: %v", err)
	}
	if _, err := Loaded(unused); err != nil {
		t.Error(err)
	}
}

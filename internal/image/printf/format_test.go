package printf

import (
	"encoding/binary"
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorbell/doorbell/internal/test/testenv"
)

func sprintf(format string, values ...any) string {
	var args arguments
	for i, v := range values {
		var word uint64
		switch v := v.(type) {
		case int:
			word = uint64(v)
		case float64:
			word = math.Float64bits(v)
		case string:
			args.isString, args.strings = args.isString|1<<i, args.strings+v+"\x00"
		}
		args.values = binary.LittleEndian.AppendUint64(args.values, word)
	}
	return string(Append(nil, format, &args))
}

func TestOddFormats(t *testing.T) {
	for want, got := range map[string]string{
		"100%":        sprintf("100%"),
		"1 %5d":       sprintf("%d %5d", 1),
		"%n 2":        sprintf("%n %d", 1, 2),
		"7   |":       sprintf("%*d|", -4, 7),
		"1.500000 ab": sprintf("%.*f %.*s", -1, 1.5, 2, "abc"),
		"(null) 0x1f": sprintf("%s %p", 0, 31),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if n := len(sprintf("%99999999999999999999d", 1)); n != maxWidth {
		t.Errorf("a huge width gave %d bytes", n)
	}
}

func TestAgainstTheCLibrary(t *testing.T) {
	compiler := testenv.Tool(t, "gcc")
	kinds := []struct {
		verbs, cType string
		values       []any
	}{
		{"d i u o x X hd hhd hu hhx", "int", []any{0, 7, -1, 300, math.MinInt32}},
		{"ld lld lu zu llx lo", "long", []any{0, -5, math.MaxInt64, math.MinInt64}},
		{"f F e E g G a A lf", "double", []any{
			0.0, math.Copysign(0, -1), 2.5, -0.1, 1e-5, 0.0001, 123456.0, 1234567.0, 9.99996, 1e100, math.Inf(-1), math.NaN(),
		}},
		{"c", "int", []any{65}},
		{"s", "char *", []any{"", "héllo, world"}},
	}
	var program, got strings.Builder
	program.WriteString("#include <stdio.h>\nint main(void) {\n")
	for _, kind := range kinds {
		var formats []string
		for verb := range strings.FieldsSeq(kind.verbs) {
			for _, options := range []string{"", "12", "-12", "012", "+", " ", "#", ".0", "#.0", ".3", "+#014.3", "-09", ".17"} {
				if strings.ContainsAny(verb, "aA") && strings.Contains(options, ".") {
					continue // C leaves the leading digit open
				}
				formats = append(formats, "%"+options+verb)
			}
		}
		fmt.Fprintf(&program, "{ const char *f[] = {\"%s\"};\n", strings.Join(formats, `", "`))
		for _, v := range kind.values {
			literal := fmt.Sprintf("%#v", v)
			if x, ok := v.(float64); ok {
				literal = fmt.Sprintf("(union { long i; double d; }){%#x}.d", math.Float64bits(x))
			}
			fmt.Fprintf(&program, `for (int i = 0; i < %d; i++) printf("%%s|", f[i]), printf(f[i], (%s)%s), puts("|");`,
				len(formats), kind.cType, literal)
			for _, format := range formats {
				got.WriteString(format + "|" + sprintf(format, v) + "|\n")
			}
		}
		program.WriteString("}\n")
	}
	path := filepath.Join(t.TempDir(), "oracle")
	testenv.Run(t, program.String()+"}\n", compiler, "-w", "-o", path, "-x", "c", "-")
	want := testenv.Run(t, "", path)
	gotLines, wantLines := strings.Split(got.String(), "\n"), strings.Split(string(want), "\n")
	if len(gotLines) != len(wantLines) {
		t.Fatalf("got %d lines, want %d", len(gotLines), len(wantLines))
	}
	for i := range wantLines {
		if gotLines[i] != wantLines[i] {
			t.Errorf("got %q, want %q", gotLines[i], wantLines[i])
		}
	}
}

package bindgen

import (
	"go/token"
	"go/types"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/doorbell/doorbell/internal/gen/kernelc"
)

// A scope is the names that are taken.
type scope map[string]bool

// claim takes a name, with a number after it if it has been taken before.
func (s scope) claim(name string) string {
	free := name
	for n := 2; s[free]; n++ {
		if free = name + strconv.Itoa(n); unicode.IsDigit(rune(name[len(name)-1])) {
			free = name + "_" + strconv.Itoa(n)
		}
	}
	s[free] = true
	return free
}

var (
	word          = regexp.MustCompile(`[\pL\p{Nd}]+`)
	literalSuffix = regexp.MustCompile(`\b(\d+)[UL]+\b`)
	negative      = regexp.MustCompile(`([<,] ?)-`)
	place         = regexp.MustCompile(`\((lambda|unnamed \w+) at .*?:\d+:\d+\)`) // clang's name for what has none
	symbols       = strings.NewReplacer("*", " ptr ", "unsigned int", "uint", "unsigned ", "u")
)

// plain removes from a C++ name what depends on where the source lies, and what nobody wrote.
func plain(name string) string {
	return place.ReplaceAllString(strings.ReplaceAll(name, "(anonymous namespace)::", ""), "($1)")
}

// camel joins the words of a C++ name: box_blur<unsigned char, 16, 16> becomes BoxBlurUchar16x16.
func camel(name string) string {
	name = literalSuffix.ReplaceAllString(plain(name), "$1")
	name = symbols.Replace(negative.ReplaceAllString(name, "$1 minus "))
	var joined []rune
	for _, w := range word.FindAllString(name, -1) {
		letters := []rune(w)
		if strings.Contains(name, "_") && w == strings.ToUpper(w) {
			letters = []rune(strings.ToLower(w)) // MAX_SIZE
		}
		if len(joined) > 0 && unicode.IsDigit(joined[len(joined)-1]) && unicode.IsDigit(letters[0]) {
			joined = append(joined, 'x')
		}
		letters[0] = unicode.ToUpper(letters[0])
		joined = append(joined, letters...)
	}
	return string(joined)
}

// exported is camel for a name that stands alone.
func exported(name string) string {
	name = camel(name)
	if first, _ := utf8.DecodeRuneInString(name); !unicode.IsUpper(first) {
		return "X" + name
	}
	return name
}

// methodNames names kernels. Overloads are told apart by the types of the parameters in which they differ.
func methodNames(kernels []kernelc.Kernel) []string {
	overloads := map[string][]kernelc.Kernel{}
	for _, k := range kernels {
		overloads[k.Name] = append(overloads[k.Name], k)
	}
	taken := scope{}
	names := make([]string, len(kernels))
	for i, k := range kernels {
		name := exported(k.Name) + distinction(k, overloads[k.Name])
		if reservedMethods[name] {
			name += "Kernel"
		}
		names[i] = taken.claim(name)
	}
	return names
}

func distinction(k kernelc.Kernel, overloads []kernelc.Kernel) string {
	var words strings.Builder
	last := ""
	for i, p := range k.Params {
		for _, other := range overloads {
			if i >= len(other.Params) || other.Params[i].Type.String() != p.Type.String() {
				if name := camel(p.Type.String()); name != last {
					words.WriteString(name)
					last = name
				}
				break
			}
		}
	}
	return strings.ReplaceAll(words.String(), "Ptr", "")
}

// reservedMethods are a program's own members, and the methods whose signatures go vet prescribes.
var reservedMethods = scope{
	"Close": true, "Program": true, "Kernels": true, "Globals": true,
	"Format": true, "GobDecode": true, "GobEncode": true, "MarshalJSON": true, "MarshalXML": true, "ReadByte": true,
	"ReadFrom": true, "ReadRune": true, "Seek": true, "UnmarshalJSON": true, "UnmarshalXML": true,
	"UnreadByte": true, "UnreadRune": true, "WriteByte": true, "WriteTo": true,
}

// paramNames names parameters as the source does, where a method can.
func paramNames(params []kernelc.Field) []string {
	own := scope{"ctx": true, "queue": true, "grid": true, "uses": true, "program": true, "doorbell": true}
	taken := scope{}
	names := make([]string, len(params))
	for i, p := range params {
		name := p.Name
		switch {
		case token.IsKeyword(name), own[name], types.Universe.Lookup(name) != nil:
			name += "Arg"
		case !token.IsIdentifier(name), name == "_":
			name = "arg" + strconv.Itoa(i+1)
		}
		names[i] = taken.claim(name)
	}
	return names
}

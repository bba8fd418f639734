// Package symbol finds the kernel or variable that a C++ name means, among the symbols of an image.
//
// A [Table] does the lookup. [Readable] demangles a symbol with a library, once measure has shown that to be cheap.
package symbol

import (
	"regexp"
	"slices"
	"strings"
)

// A name is a C++ name in a form that does not depend on how it was written.
type name struct {
	rooted bool // it starts with ::
	path   []component
	params string // with its brackets; empty if it has no list
}

type component struct {
	identifier string
	args       string // of a template, with its brackets
}

func (n name) last() string {
	if len(n.path) == 0 {
		return ""
	}
	return n.path[len(n.path)-1].identifier
}

// A trait is one thing that a name states: the identifier or arguments at a depth from its end, or its parameters.
type trait struct {
	depth int
	text  string
}

// traits returns what all the names that n describes have too.
func (n name) traits() (traits []trait) {
	for i, c := range n.path {
		depth := len(n.path) - 1 - i
		if traits = append(traits, trait{depth, c.identifier}); c.args != "" {
			traits = append(traits, trait{depth, c.args})
		}
	}
	if n.params != "" {
		traits = append(traits, trait{0, n.params})
	}
	return traits
}

// describes reports whether n agrees with a full name in all that it states.
func (n name) describes(full name) bool {
	omitted := len(full.path) - len(n.path)
	if len(n.path) == 0 || omitted < 0 || n.rooted && omitted > 0 || n.params != "" && n.params != full.params {
		return false
	}
	return slices.EqualFunc(n.path, full.path[omitted:], func(a, b component) bool {
		return a.identifier == b.identifier && (a.args == "" || a.args == b.args)
	})
}

var (
	token = regexp.MustCompile(`[\pL\pN_$.]+|::|\S`)
	// noise is what does not tell names apart.
	noise   = regexp.MustCompile(`\(anonymous namespace\)::|\b(__global__|(__)?restrict(__)?|struct)\b`)
	literal = regexp.MustCompile(`^(\d+)[uUlL]+$`)
)

// typeAliases maps other names of a type to the demangler's.
var typeAliases = map[string]string{
	"unsigned": "unsigned int", "signed": "int", "signed int": "int",
	"short int": "short", "unsigned short int": "unsigned short",
	"long int": "long", "unsigned long int": "unsigned long",
	"long long int": "long long", "unsigned long long int": "unsigned long long",
	"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long",
	"uint8_t": "unsigned char", "uint16_t": "unsigned short", "uint32_t": "unsigned int", "uint64_t": "unsigned long",
	"size_t": "unsigned long",
}

// maxDepth bounds the parser's recursion. Deeper lists are compared as they are written.
const maxDepth = 64

type parser struct{ tokens []string }

func (p *parser) accept(want string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != want {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *parser) next() (t string) {
	if len(p.tokens) > 0 {
		t, p.tokens = p.tokens[0], p.tokens[1:]
	}
	return t
}

// parse reads a name as people or the demangler write it. What is not a name gives one that describes nothing.
func parse(text string) name {
	p := parser{token.FindAllString(noise.ReplaceAllString(text, " "), -1)}
	p.accept("void") // what every kernel returns
	n := name{rooted: p.accept("::")}
	for more := true; more; more = p.accept("::") {
		c := component{identifier: p.next()}
		if p.accept("<") {
			c.args = "<" + p.list(">", 0) + ">"
		}
		n.path = append(n.path, c)
	}
	if p.accept("(") {
		n.params = strings.Replace("("+p.list(")", 0)+")", "(void)", "()", 1)
	}
	if len(p.tokens) > 0 {
		return name{}
	}
	return n
}

// list reads types or values, up to and with the bracket that ends them.
func (p *parser) list(end string, depth int) string {
	var items, item []string
	for {
		switch t := p.next(); {
		case t == "," || t == end || t == "":
			items, item = append(items, canonical(item, end == ")")), nil
			if t != "," {
				return strings.Join(items, ",")
			}
		case t == "<" && depth < maxDepth:
			item = append(item, "<"+p.list(">", depth+1)+">")
		case t == "(" && depth < maxDepth:
			item = append(item, "("+p.list(")", depth+1)+")")
		default:
			item = append(item, literal.ReplaceAllString(t, "$1"))
		}
	}
}

// canonical writes a type as the demangler does: its base, then that one's qualifiers, then any stars.
func canonical(item []string, parameter bool) string {
	stars := slices.IndexFunc(item, func(t string) bool { return t == "*" || t == "&" })
	if stars < 0 {
		stars = len(item)
	}
	var base, qualifiers []string
	for _, t := range item[:stars] {
		if t == "const" || t == "volatile" {
			qualifiers = append(qualifiers, t)
		} else {
			base = append(base, t)
		}
	}
	if usual, ok := typeAliases[strings.Join(base, " ")]; ok {
		base = []string{usual}
	}
	slices.Sort(qualifiers)
	text := strings.Join(slices.Concat(base, qualifiers, item[stars:]), " ")
	if parameter { // whose own constness is no part of the function's type
		return strings.TrimSuffix(text, " const")
	}
	return text
}

package difftest

import (
	"regexp"
	"strings"
)

// node is a piece of C with typed holes. Its text is safe whatever fills them: a divisor is guarded, an index is
// reduced, a loop is bounded, and barriers stand in the same node as the accesses that they order. So any node may be
// replaced by another of its type, as long as no symbol loses its definition.
type node struct {
	typ      *ctype
	text     []string // before, between and after the children
	children []*node
	defines  string // a symbol, or nothing
}

// symbolPattern matches generated names. Each is defined once in a kernel.
var symbolPattern = regexp.MustCompile(`\b[a-z]+_[0-9]+\b`)

// self stands for the kernel's name, which also starts the names of its functions.
const self = "self"

func leaf(t *ctype, text string) *node { return &node{typ: t, text: []string{text}} }

// compose returns a node with a child in the place of each $.
func compose(t *ctype, text string, children ...*node) *node {
	return &node{typ: t, text: strings.Split(text, "$"), children: children}
}

func sequence(t *ctype, children []*node) *node {
	return &node{typ: t, text: make([]string, len(children)+1), children: children}
}

func (n *node) defining(symbol string) *node {
	n.defines = symbol
	return n
}

// all lists the tree, parents first.
func (n *node) all() []*node { return n.appendTo(nil) }

func (n *node) appendTo(nodes []*node) []*node {
	nodes = append(nodes, n)
	for _, child := range n.children {
		nodes = child.appendTo(nodes)
	}
	return nodes
}

// wellFormed reports whether every symbol is defined before its use.
func (n *node) wellFormed() bool {
	defined := map[string]bool{}
	for _, n := range n.all() {
		defined[n.defines] = true
		for _, text := range n.text {
			for _, symbol := range symbolPattern.FindAllString(text, -1) {
				if !defined[symbol] {
					return false
				}
			}
		}
	}
	return true
}

func (n *node) write(out *strings.Builder) {
	for i, child := range n.children {
		out.WriteString(n.text[i])
		child.write(out)
	}
	out.WriteString(n.text[len(n.children)])
}

func (n *node) String() string {
	var out strings.Builder
	n.write(&out)
	return out.String()
}

// source returns the indented C of a kernel and its functions.
func (n *node) source(name string) string {
	var out strings.Builder
	depth := 0
	for line := range strings.Lines(strings.ReplaceAll(n.String(), self, name)) {
		if strings.HasPrefix(line, "}") || line == "END\n" {
			depth--
		}
		out.WriteString(strings.Repeat("  ", depth) + line)
		if strings.HasSuffix(line, "{\n") || strings.HasPrefix(line, "KERNEL") {
			depth++
		}
	}
	return out.String()
}

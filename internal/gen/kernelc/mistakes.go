package kernelc

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorbell/doorbell/internal/image/symbol"
)

// A mistake in device code can look like host code that lacks a library. This file tells the two apart, so that
// cutting host code never loses a kernel or changes what one means.

var (
	// notForLackOfLibrary matches the errors that no missing header explains.
	notForLackOfLibrary = regexp.MustCompile(`error: kernel call to non-global function`)
	redefinition        = regexp.MustCompile(`error: (typedef |type alias )?redefinition`)

	// Host code has no use for these. It may well have a blockDim of its own, or call sqrtf.
	deviceFunction = regexp.MustCompile(`^(__syncthreads|__syncwarp|__threadfence|__shfl|__ballot|` +
		`atomic(Add|Sub|Min|Max|And|Or|Xor|Inc|Dec|Exch|CAS))`)

	joinedQualifier = regexp.MustCompile(`__(global|device|constant)__`) // as in __global__void

	qualifiers = []string{"global", "device", "constant", "shared", "managed", "kernel"}
	typeWords  = []string{
		"void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "const", "static",
		"inline",
	}
)

// isDeviceMistake reports whether an error in a declaration that looks like host code is the user's to fix.
func (d piece) isDeviceMistake(e sourceError, offset int, declarations []piece) bool {
	if notForLackOfLibrary.MatchString(e.text) || d.head.hasMisspeltQualifier(offset) {
		return true
	}
	if redefinition.MatchString(e.text) && !d.isFunction() && !d.body.holds(offset) {
		// Kernels would get the first definition. Sources do define size_t and its kin for themselves, though.
		first, ok := pieceAt(declarations, e.offsets[len(e.offsets)-1])
		return ok && !first.all[0].builtIn || d.head.has("const", "constexpr") && !d.head.has("typedef", "using")
	}
	return d.isFunction() && (d.usesGrid() || slices.ContainsFunc(d.body.withoutLambdas(), func(t token) bool {
		return t.at == offset && deviceFunction.MatchString(t.text)
	}))
}

// usesGrid reports whether a function asks for its place in the grid, other than in a lambda.
func (d piece) usesGrid() bool {
	body := d.body.withoutLambdas()
	return body.find("threadIdx", ".") >= 0 || body.find("blockIdx", ".") >= 0
}

// kernelsWithoutGlobal returns the functions that have the form of a kernel and no __global__. Clang takes them for
// host code, and finds no fault with them.
func kernelsWithoutGlobal(own string) (names []string) {
	if !strings.Contains(own, "Idx") || strings.Contains(own, "force_cuda_host_device") {
		return nil
	}
	for _, p := range tokenize(own).pieces() {
		if p.isFunction() && p.head.has("void") && !p.head.forDevice() && !p.head.has("constexpr") && p.usesGrid() &&
			p.all.find("dim3", "threadIdx") < 0 && p.all.find("dim3", "blockIdx") < 0 {
			names = append(names, p.functionName())
		}
	}
	return names
}

// hasMisspeltQualifier looks in the head of a declaration for a word such as __global_, and for an unknown one before
// void, such as a macro for __global__ that is not defined.
func (ts tokens) hasMisspeltQualifier(offset int) bool {
	for i := 0; i+1 < len(ts) && !ts.is(i, "="); i = ts.next(i) {
		word := ts[i].text
		if !isWord(word) || !isWord(ts[i+1].text) {
			continue // at most it is the name that is declared
		}
		next := i + 1
		for ts.is(next, "static", "inline") {
			next++
		}
		if ts[i].at == offset && ts.is(next, "void") || joinedQualifier.MatchString(word) {
			return true
		}
		bare := strings.ToLower(strings.Trim(word, "_"))
		qualifierLike := strings.HasPrefix(word, "__") || strings.HasSuffix(word, "__") || ts.is(i+1, typeWords...) ||
			ts.is(i-1, "void")
		if qualifierLike && !slices.Contains(typeWords, word) &&
			slices.ContainsFunc(qualifiers, func(q string) bool { return symbol.Distance(bare, q, 3) < 3 }) {
			return true
		}
	}
	return false
}

// poisonAttribute is in every declaration from poison.
const poisonAttribute = `__attribute__((unavailable("its declaration has an error")))`

// poison declares again the names of a declaration that is cut, so that to use one is an error. Device code would
// otherwise find whatever has that name in an outer scope.
func (d piece) poison(scope []piece) string {
	if strings.Contains(d.all.String(), poisonAttribute) {
		return "" // the name is declared properly in the same scope
	}
	var text strings.Builder
	for _, name := range d.declaredNames() {
		// Device code may go on pointing to a class that has been declared ahead.
		ahead := func(p piece) bool { return len(p.all) == 3 && p.all.is(1, name) && p.all.is(2, ";") }
		if !slices.ContainsFunc(scope, ahead) {
			text.WriteString(" static int " + name + " " + poisonAttribute + ";")
		}
	}
	return text.String()
}

// declaredNames returns the variables, types and enumerators that a declaration introduces, as far as its form shows.
func (d piece) declaredNames() (names []string) {
	ts := d.all.withoutAttributes()
	if ts.is(0, "template") {
		ts = ts[ts.afterAngles(1):]
	}
	if ts.is(0, "using") && ts.is(1, "namespace") || ts.is(0, "return", "delete", "throw", "goto") {
		return nil
	}
	if ts.has("enum") && !ts.has("class", "struct") {
		for i := 0; i < len(d.body); i = d.body.next(i) {
			if i == 0 || d.body.is(i-1, ",") {
				names = append(names, d.body[i].text)
			}
		}
	}
	skipping := false // an initializer, or a list of base classes
	for i := 1; i < len(ts); i = ts.next(i) {
		if ts.is(i, "<") && ts.is(ts.afterAngles(i)-1, ">") {
			i = ts.afterAngles(i) - 1
		}
		switch {
		case ts.is(i, "=") || d.isClass && ts.is(i, ":"):
			skipping = true
		case ts.is(i, "const", "constexpr", "typedef"): // after a semicolon that is missing
			skipping = false
		case d.isClass && ts.is(i, "{") || !d.isClass && ts.is(i, ","):
			skipping = false
		case !skipping && ts.declares(i):
			names = append(names, ts[i].text)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return !isWord(name) || slices.Contains(typeWords, name) })
}

// declares reports whether the word at i stands where the name of a variable or a type does. A function's is left
// alone, since a kernel may overload it.
func (ts tokens) declares(i int) bool {
	constant := ts.is(i-1, typeWords...) && ts[:i].has("const", "constexpr")
	ends := ts.is(i+1, "=", ";", ",", "[", "{") || ts.is(i+1, ":") && !ts.is(i+2, ":") || ts.is(i+1, "(") && constant
	return ends && (isWord(ts[i-1].text) || ts.is(i-1, "*", "&", ",", "}") || ts.is(i-1, ">") && !ts.is(i-2, "-") ||
		ts.is(i-1, ":") && ts.is(0, "using"))
}

// cutLaunches returns the kernel templates that host code would have instantiated more often, had it not been cut.
func cutLaunches(before, after tokens) (kernels []string) {
	var templates []piece
	for _, p := range before.pieces() {
		if !p.all[0].builtIn && p.head.is(0, "template") && p.head.is(1, "<") && p.isFunction() {
			templates = append(templates, p)
		}
	}
	for _, kernel := range templates {
		if !kernel.head.hasAttribute("global") {
			continue
		}
		// A host function that is a template launches nothing unless a call of it is left.
		launchers := []string{kernel.functionName()}
		for count := 0; count != len(launchers); {
			count = len(launchers)
			for _, p := range templates {
				if name := p.functionName(); p.body.has(launchers...) && !slices.Contains(launchers, name) {
					launchers = append(launchers, name)
				}
			}
		}
		if after.count(launchers...) < before.count(launchers...) {
			kernels = append(kernels, launchers[0])
		}
	}
	return kernels
}

func (d piece) functionName() string {
	head := d.head.withoutAttributes()
	if head.is(0, "template") {
		head = head[head.afterAngles(1):]
	}
	if i := head.find("("); i > 0 {
		return head[i-1].text
	}
	return ""
}

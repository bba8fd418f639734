package symbol

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// mangling is the Itanium C++ ABI's grammar, as the demangling library reads it. It lacks a few forms that kernels have
// no use for. There is no backtracking: a rule takes the first alternative whose leading pattern matches, or that has
// none.
//
//	ab,c[de]  a pattern: ab, cd or ce. # is any digit, and $ is the end
//	&p !p ?p  the pattern must come next, and is not consumed; must not come next; may come next
//	<rule>    a rule, or a step that is written in Go: see [meter.builtin]
//	<Rule>    a rule that counts as a level of nesting, and starts a span
//	+         the span so far becomes a candidate for substitution
//	...       the span so far is repeated for each element of a pack
const mangling = `
Encoding     = T[VTIS] <Type> | TA <Argument> | GV,T[HW] <Name>                  ; virtual tables, guards and the like
             | Th ?n <index> <Encoding> | Tv ?n <index> ?n <index> <Encoding>    ; thunks
             | <Name> <enable-if> <parameters> <constraint>
enable-if    = Ua9enable_ifI <arguments> |
parameters   = &[E.Q],[RO]E,$ | <Type> <parameters>
constraint   = Q <Expression> |
index        = <digits> _

Name         = NH <prefixes> | N <qualifiers> ?[RO] <prefixes>
             | Z <Encoding> E <local> <discriminator>
             | &U <unqualified>
             | St <unqualified> <template> | S <substitution> <arguments?> | <unqualified> <template>
local        = s | d <index> <Name> | <Name>
prefixes     = E | S <substitution> <prefixes> | M <prefixes> | <prefix> <after-prefix>
after-prefix = E | + <prefixes>
prefix       = CI# <Type> <tags> | [CD]# <tags> | &D[Tt] <Type> | I <arguments> | T <parameter> | <unqualified>
unqualified  = ?F <simple> <tags>
simple       = cv <conversion> | li <identifier> | ` + operators + `
             | L <identifier> <discriminator> | Ut <index> + | Ul <closure> | <identifier>
closure      = &T[yntpk] <Declaration> <closure> | <constraint> <parameters> <constraint> E <index>
tags         = B <identifier> <tags> |
substitution = [abcdefghijklmnopqrstuvwxyz] !B | <reference>                     ; std or a part of it; a candidate

discriminator = __ <long-number> | _ <digits> |
long-number   = 0 <long-number> | ## <digits> _ | <digits>

template     = &I + <arguments?> |
arguments?   = I <arguments> |
arguments    = E | <Argument> <constraint> <arguments>
Argument     = X <Expression> E | L <literal> | [IJ] <pack> | &T[yntpk] <Declaration> <Argument> | <Type>
literal      = _Z,Z <Encoding> E | <Type> <value> E
parameter    = L <index> <index> | <index>
Declaration  = Ty | Tn <Type> | Tk <Name> | Tp <Declaration> | Tt <declarations>
declarations = E | <Declaration> <declarations>

Type         = &[rVK],Do <qualifiers> <qualified> +
             | [abcdefghijlmnostvwxyz],D[acfdehusin] | DF# <digits> [_xb]        ; built-in types
             | [OPRCG] <Type> + | M <Type> <Type> + | F <function> +
             | &[NZ],St,# <Name> + | T[sue] <Name> + | T <parameter> <template> +
             | S <substitution> <instance>
             | A# <index> <Type> + | A_ <Type> + | A,Dv_ <Expression> _ <Type> + | Dv <index> <Type> +
             | D[BU] <index> + | D[Tt] <Expression> E + | Dp <Type> ... +
             | Ul <closure> | Ut <index> + | U <identifier> <arguments?> <Type> + | u <identifier> <vendor> +
vendor       = I <Type> E |
instance     = I <arguments> + |
qualified    = F <function> | <Type>
qualifiers   = ?[rVK],Do ?[rVK],Do ?[rVK],Do ?[rVK],Do ![rVK],Do                 ; the library is quadratic in them
function     = ?Y <parameters> ?[RO] E

Expression   = L <literal> | T <parameter> | sr <unresolved> | sp <Expression> ...
             | fpT | fp <qualifiers> <index> | fL# <digits> p <qualifiers> <index>
             | on <unqualified> <arguments?> | &# <unqualified> <arguments?> | u <identifier> <plain-args>
             | rq <requirements> | rQ <types> <requirements> | cv <Type> <converted>
             | tr | pp_,mm_,` + unary + ` <Expression>
             | ` + binary + ` <Expression> <Expression>
             | qu,dX <Expression> <Expression> <Expression>
             | st <Type> | [cdrs]c <Type> <Expression> | tl <Type> <expressions>
             | c[lp] <Expression> <expressions> | il <expressions> | sP <plain-args>
             | f[lr] ` + operators + ` <Expression> | f[LR] ` + operators + ` <Expression> <Expression>
             | [dp]t <Expression> <accessed> !I | di <unqualified> <Expression> | n[aw] <new>
expressions  = E | <Expression> <expressions>
plain-args   = E | <Argument> <plain-args>
types        = _ | <Type> <types>
converted    = _ <expressions> | <Expression>
accessed     = &L,sr <Expression> | <member>
member       = on ` + operators + ` <arguments?> | <identifier> <arguments?>
new          = _ <Type> <initializer> | <Expression> <new>
initializer  = &il <Expression> | pi <expressions> | ?E
requirements = E | <requirement> <requirements>
requirement  = X <Expression> ?N <result> | T <Type> | Q <Expression>
result       = R <Name> |
unresolved   = &[TDS] <Type> <member> !I | N <Type> <scopes> | <scopes>          ; the ABI leaves its candidates open
scopes       = E <member> | <identifier> <template> <scopes>
`

// The codes of operators.
const (
	unary     = "a[dtwz],co,d[ael],gs,mm,n[gtx],p[ps],s[Zz],t[eiw]"
	binary    = "a[NSan],cm,d[Vsvx],e[Ooq],g[et],ix,l[Sest],m[ILil],ne,o[Ror],p[Llm],r[MSms],ss"
	operators = unary + "," + binary + ",tr,qu,dX,st,[cdrs]c,tl,c[lp],il,sP,f[lrLR],[dp]t,di,n[aw]"
)

type rule struct {
	nests        bool
	alternatives [][]step
}

// A step is a rule, a pattern, or else a builtin.
type step struct {
	text    string
	rule    *rule
	pattern pattern
}

// A pattern holds, for each of its choices, the set of bytes at each place.
type pattern [][][256]bool

// match returns the length of what the pattern matches at the start of a text, or 0.
func (p pattern) match(text string) int {
	for _, sets := range p {
		n := 0
		for n < len(sets) && (n < len(text) && sets[n][text[n]] || n == len(text) && sets[n][0]) {
			n++
		}
		if n == len(sets) {
			return n
		}
	}
	return 0
}

// grammar holds the rules of mangling, by their names in angle brackets.
var grammar = sync.OnceValue(func() map[string]*rule {
	text := regexp.MustCompile(`;.*`).ReplaceAllString(mangling, "")
	head := regexp.MustCompile(`(\S+) +=`)
	heads, bodies := head.FindAllStringSubmatch(text, -1), head.Split(text, -1)[1:]
	rules := map[string]*rule{}
	for _, h := range heads {
		rules["<"+h[1]+">"] = &rule{nests: unicode.IsUpper(rune(h[1][0]))}
	}
	for i, h := range heads {
		r := rules["<"+h[1]+">"]
		for alternative := range strings.SplitSeq(bodies[i], "|") {
			var steps []step
			for word := range strings.FieldsSeq(alternative) {
				steps = append(steps, step{word, rules[word], parsePattern(word)})
			}
			r.alternatives = append(r.alternatives, steps)
		}
	}
	return rules
})

// parsePattern returns nil for a word that is no pattern.
func parsePattern(word string) (p pattern) {
	if strings.ContainsAny(word[:1], "<+.") {
		return nil
	}
	word = strings.NewReplacer("#", "["+digits+"]", "$", "\x00").Replace(word)
	for choice := range strings.SplitSeq(strings.TrimLeft(word, "&!?"), ",") {
		var sets [][256]bool
		for choice != "" {
			set, rest := choice[:1], choice[1:]
			if set == "[" {
				set, rest, _ = strings.Cut(rest, "]")
			}
			sets, choice = append(sets, [256]bool{}), rest
			for _, b := range set {
				sets[len(sets)-1][b] = true
			}
		}
		p = append(p, sets)
	}
	return p
}

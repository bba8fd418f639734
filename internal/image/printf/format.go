package printf

import (
	"math"
	"strconv"
	"strings"
)

// These bound widths and precisions, and the text of a call, so that stray values cannot take all memory.
const (
	maxWidth = 1 << 16
	maxText  = 64 << 20
)

// A Kind is the type that a format gives to one of its arguments.
type Kind uint8

// The kinds of argument, after C's promotions.
const (
	Int Kind = iota
	Long
	Double
	Pointer
	String
)

// Arguments are the values of a call that have not been printed yet.
type Arguments interface {
	// Next takes one, if any is left. The text is that of a String, or what stands for a Pointer if it is null.
	Next(Kind) (value uint64, text string, ok bool)
}

// NullPointer is how the GNU C library prints one.
const NullPointer = "(nil)"

// A conversion is one %... of a format.
type conversion struct {
	flags            string
	width, precision int // the precision is negative if there is none
	bits             int // of an integer
	verb             byte
}

func (c *conversion) has(flag byte) bool { return strings.IndexByte(c.flags, flag) >= 0 }

func (c *conversion) kind() Kind {
	switch {
	case c.verb == 's':
		return String
	case c.verb == 'p' || c.verb == 'n':
		return Pointer
	case strings.IndexByte("fFeEgGaA", c.verb) >= 0:
		return Double
	case c.bits == 64 && c.verb != 'c':
		return Long
	}
	return Int
}

// Append formats a call as the GNU C library does. A conversion that is unknown, or lacks its value, is shown as
// written. It stops once it has added 64 MiB.
func Append(out []byte, format string, args Arguments) []byte {
	for start := len(out); len(out)-start < maxText; {
		at := strings.IndexByte(format, '%')
		if at < 0 {
			return append(out, format...)
		}
		out = append(out, format[:at]...)
		c, rest := parseConversion(format[at+1:], args)
		if c.verb == '%' {
			out = append(out, '%')
		} else if value, text, ok := args.Next(c.kind()); ok && strings.IndexByte("diuoxXbBfFeEgGaAcsp", c.verb) >= 0 {
			out = c.append(out, value, text)
		} else {
			out = append(out, format[at:len(format)-len(rest)]...)
		}
		format = rest
	}
	return out
}

func cutAny(s, chars string) (prefix, rest string) {
	rest = strings.TrimLeft(s, chars)
	return s[:len(s)-len(rest)], rest
}

func parseConversion(s string, args Arguments) (c conversion, rest string) {
	number := func() (n int) {
		if after, ok := strings.CutPrefix(s, "*"); ok {
			value, _, _ := args.Next(Int)
			n, s = int(int32(value)), after
		} else {
			var digits string
			digits, s = cutAny(s, "0123456789")
			n, _ = strconv.Atoi("0" + digits)
		}
		return min(max(n, -maxWidth), maxWidth)
	}
	c.flags, s = cutAny(s, "-+ #0'")
	if c.width = number(); c.width < 0 {
		c.width, c.flags = -c.width, c.flags+"-"
	}
	if c.precision = -1; strings.HasPrefix(s, ".") {
		s = s[1:]
		c.precision = number()
	}
	length, s := cutAny(s, "hlzjtL")
	switch length {
	case "hh":
		c.bits = 8
	case "h":
		c.bits = 16
	case "":
		c.bits = 32
	default:
		c.bits = 64
	}
	if s != "" {
		c.verb, s = s[0], s[1:]
	}
	return c, s
}

func (c *conversion) append(out []byte, value uint64, text string) []byte {
	var prefix string // comes before any zeros that pad
	zeros := false
	switch c.verb {
	case 's':
		if c.precision >= 0 {
			text = text[:min(c.precision, len(text))]
		}
	case 'c':
		text = string([]byte{byte(value)})
	case 'p':
		if value != 0 {
			text = "0x" + strconv.FormatUint(value, 16)
		}
	case 'd', 'i', 'u', 'o', 'x', 'X', 'b', 'B':
		prefix, text = c.integer(value)
		zeros = c.precision < 0
	default:
		x := math.Float64frombits(value)
		prefix, text = c.float(x)
		zeros = !math.IsNaN(x) && !math.IsInf(x, 0)
	}
	if c.verb <= 'Z' {
		prefix, text = strings.ToUpper(prefix), strings.ToUpper(text)
	}
	padding := max(c.width-len(prefix)-len(text), 0)
	switch {
	case c.has('-'):
		text += strings.Repeat(" ", padding)
	case c.has('0') && zeros:
		prefix += strings.Repeat("0", padding)
	default:
		prefix = strings.Repeat(" ", padding) + prefix
	}
	return append(append(out, prefix...), text...)
}

func (c *conversion) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case c.has('+'):
		return "+"
	case c.has(' '):
		return " "
	}
	return ""
}

func (c *conversion) integer(value uint64) (prefix, digits string) {
	unused, base := 64-c.bits, 10
	value = value << unused >> unused
	switch c.verb {
	case 'd', 'i':
		signed := int64(value<<unused) >> unused
		prefix, value = c.sign(signed < 0), uint64(max(signed, -signed))
	case 'o':
		base = 8
	case 'x', 'X':
		if base = 16; c.has('#') && value != 0 {
			prefix = "0x"
		}
	case 'b', 'B':
		if base = 2; c.has('#') && value != 0 {
			prefix = "0b"
		}
	}
	if value != 0 || c.precision != 0 {
		digits = strconv.FormatUint(value, base)
	}
	digits = strings.Repeat("0", max(c.precision-len(digits), 0)) + digits
	if c.verb == 'o' && c.has('#') && !strings.HasPrefix(digits, "0") {
		digits = "0" + digits
	}
	return prefix, digits
}

func (c *conversion) float(x float64) (prefix, digits string) {
	prefix, x = c.sign(math.Signbit(x)), math.Abs(x)
	precision := c.precision
	if precision < 0 {
		precision = 6
	}
	var exponent string
	switch verb := c.verb | ' '; { // in lower case
	case math.IsNaN(x):
		return prefix, "nan"
	case math.IsInf(x, 0):
		return prefix, "inf"
	case verb == 'a':
		prefix += "0x"
		digits, exponent = cutExponent(strconv.FormatFloat(x, 'x', c.precision, 64)[2:], 'p')
		if exponent[2] == '0' { // Go gives it two digits at least
			exponent = exponent[:2] + exponent[3:]
		}
	case verb == 'g':
		precision = max(precision, 1)
		digits, exponent = cutExponent(strconv.FormatFloat(x, 'e', precision-1, 64), 'e')
		if power, _ := strconv.Atoi(exponent[1:]); power >= -4 && power < precision {
			digits, exponent = strconv.FormatFloat(x, 'f', precision-1-power, 64), ""
		}
		if !c.has('#') && strings.Contains(digits, ".") {
			digits = strings.TrimSuffix(strings.TrimRight(digits, "0"), ".")
		}
	default:
		digits, exponent = cutExponent(strconv.FormatFloat(x, verb, precision, 64), 'e')
	}
	if c.has('#') && !strings.Contains(digits, ".") {
		digits += "."
	}
	return prefix, digits + exponent
}

func cutExponent(number string, letter byte) (digits, exponent string) {
	if at := strings.IndexByte(number, letter); at >= 0 {
		return number[:at], number[at:]
	}
	return number, ""
}

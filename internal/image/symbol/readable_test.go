package symbol

import (
	"debug/elf"
	"flag"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ianlancetaylor/demangle"

	"github.com/doorbell/doorbell/internal/test/must"
)

var library = flag.String("library", "", "an ELF file, all of whose symbols TestRealSymbolsAreDemangled is to try")

// realSymbols have each form that the meter knows, as clang mangles it.
var realSymbols = []string{
	scaleFloat, hidden, nested, variable, static, innerReset,
	"_ZN7kernels5scale17h0123456789abcdefE", // Rust's
	"_Z2ttI2trXadL_Z1gEETpTnDaJLi1ELc99EEEvT_IiE",
	"_Z3cntIJi1AEE2onIXeqsZT_Li2EEvEDp2trIT_E",
	"_Z3conITk5Small1AEvT_QrQS1__Xdtfp_1xXdtfL0p_1xR5SmallT2trIS1_EE",
	"_Z3memI1AEDTcmcmcmcmqudtfp_1xngdtfp_1xsclclfp_Li1EEtlT_Eppdtfp_1xnwadfp__S1_piEstS1_ES1_",
	"_Z3sumIJilEEDTfrplfp_EDpOT_",
	"_Z4eachIZ5outerIfEvT_EUlTyS1_PfE_EvS1_PS1_",
	"_Z4pickIiTnN2onIXaasr2trIT_EE2okgtsr2trIS1_E2inE1nLi0EEiE4typeELi0EEvS1_",
	"_Z5outerIfEvT_",
	"_Z5typesDv4_fDF16_RA3_iPDoFviEM1AiMS4_KFivEPU3AS3KfDB7_CfDn2TgB2v2St3tagSaIiENS4_Ut_E",
	"_ZGVZ5outerIfEvT_E1a",
	"_ZN1A1vEv",
	"_ZN1AC2Ev",
	"_ZNK1AcvbEv",
	"_ZNR1AclEi",
	"_ZTV1A",
	"_ZThn8_N1B1vEv",
	"_ZTv0_n24_N1C1wEv",
	"_ZZ5outerIfEvT_E1a",
	"_ZZ5outerIfEvT_ENKUlTyS0_PfE_clIiEEDaS0_S1_",
}

func reference(index int) string {
	if index == 0 {
		return "S_"
	}
	return "S" + strings.ToUpper(strconv.FormatInt(int64(index-1), 36)) + "_"
}

// doubling has parameters of which each holds the one before it twice.
func doubling(start string, first, count int, form string) string {
	for i := range count {
		start += strings.ReplaceAll(form, "@", reference(first+i))
	}
	return start
}

func costlySymbols(n int) map[string]string {
	closures := "_Z1fNUlvE_1bE"
	for i := range n {
		closures += "NUl" + strings.Repeat(reference(2*i), 2) + "E_1cE"
	}
	return map[string]string{
		"copies of parameters": doubling("_Z1fIiEv1aIT_E", 3, n, "S0_I@@E"),
		"shared types":         doubling("_Z1f1aIiE", 1, n, "S_I@@E"),
		"closures":             closures,
		"conversions":          "_Z" + strings.Repeat("N1acvT_I", n) + "i" + strings.Repeat("EE", n) + "v",
		"packs": "_Z1fIJ" + strings.Repeat("i", 20*n) + "EEv" +
			strings.Repeat("Dp1aIT_", 10*n) + "i" + strings.Repeat("E", 10*n),
		"nesting":    "_Z1f" + strings.Repeat("P", 3000*n) + "i",
		"qualifiers": "_Z1f" + strings.Repeat("K", 3000*n) + "i",
	}
}

// checkMeter holds the meter to the demangler's numbering, by asking that for the last candidate and for one more.
func checkMeter(t *testing.T, symbol string) {
	t.Helper()
	m := measure(symbol, maxUnfolded/4)
	if m.failed || Readable(symbol) == symbol {
		return
	}
	if measure(symbol+"i", maxUnfolded).rest != "" || measure(symbol+"ii", maxUnfolded).failed {
		return // nothing can follow it
	}
	defer func() { _ = recover() }() // as Readable does
	for index := max(len(m.candidates)-1, 0); index <= len(m.candidates); index++ {
		_, err := demangle.ToAST(symbol + reference(index))
		unknown := err != nil && strings.Contains(err.Error(), "substitution index out of range")
		if err == nil && index == len(m.candidates) || unknown && index < len(m.candidates) {
			t.Errorf("%s has %d candidates by the meter, but with number %d the demangler says %v",
				symbol, len(m.candidates), index, err)
		}
	}
}

func TestRealSymbolsAreDemangled(t *testing.T) {
	symbols := realSymbols
	if *library != "" {
		f := must.Get(elf.Open(*library))
		defer f.Close()
		exported, _ := f.DynamicSymbols()
		all, _ := f.Symbols()
		for _, s := range append(all, exported...) {
			if strings.HasPrefix(s.Name, "_Z") {
				symbols = append(symbols, s.Name)
			}
		}
	}
	var names Demangler
	for i, s := range symbols {
		want := demangle.Filter(s, demangle.LLVMStyle, demangle.MaxLength(maxReadableBits))
		if got := names.Readable(s); got != want || got == s && i < len(realSymbols) {
			t.Errorf("%s\n got %s\nwant %s", s, got, want)
		}
		checkMeter(t, s)
	}
}

func TestGrammarIsComplete(*testing.T) {
	for _, r := range grammar() {
		for _, s := range slices.Concat(r.alternatives...) {
			if s.rule == nil && s.pattern == nil {
				new(meter).builtin(s.text, 0) // It panics at an unknown name.
			}
		}
	}
}

func TestCostlySymbolsStayMangled(t *testing.T) {
	for name, s := range costlySymbols(40) {
		if got := Readable(s); got != s {
			t.Errorf("%s: %d bytes became %d", name, len(s), len(got))
		}
	}
}

func TestSymbolsShareOneBudget(t *testing.T) {
	s := doubling("_Z1f1aIiE", 1, 12, "S_I@@E")
	var names Demangler
	demangled := 0
	for range 1000 {
		if names.Readable(s) != s {
			demangled++
		}
	}
	if demangled < 5 || demangled > 50 {
		t.Errorf("%d of 1000 symbols that unfold to %d bytes were demangled", demangled, measure(s, maxUnfolded).length)
	}
	if names.Readable(nested) == nested {
		t.Error("an ordinary symbol after them stays mangled")
	}
}

func FuzzNames(f *testing.F) {
	for _, s := range realSymbols {
		f.Add(s, Readable(s))
	}
	for _, s := range costlySymbols(3) {
		f.Add(s[:min(len(s), 500)], "f<int>(const a<unsigned> *)")
	}
	f.Fuzz(func(t *testing.T, symbol, name string) {
		checkMeter(t, symbol)
		table, readable := NewTable([]string{symbol}), Readable(symbol)
		if len(readable) > max(len(symbol), 1<<maxReadableBits) || len(table.Find(readable)) != 1 {
			t.Errorf("%q is not found by its name of %d bytes, %.200q", symbol, len(readable), readable)
		}
		if table.Find(name) == nil && table.Hint(name) == "" {
			t.Errorf("there is no hint for %q", name)
		}
	})
}

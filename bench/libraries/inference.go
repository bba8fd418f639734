package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// inference times llama-bench on a prompt of that many tokens, or on generating that many.
func inference(prompt, generated int) func(context.Context, *options, row) (float64, float64, error) {
	return func(ctx context.Context, o *options, r row) (float64, float64, error) {
		model, err := quantizedModel(ctx, o.Dir)
		if err != nil {
			return 0, 0, err
		}
		text := filepath.Join(o.Dir, "text")
		if err := os.WriteFile(text, []byte(strings.Repeat("A kernel runs anywhere. ", 8)), 0o666); err != nil {
			return 0, 0, err
		}
		var rates, perplexities [2]float64
		for side := range 2 {
			command := func(words ...string) []string {
				if words = append(words, "-m", model, "-t", strconv.Itoa(o.Cores)); side == 0 {
					return o.emulated(r, append(words, "-dev", "ROCm0", "-ngl", "99")...)
				}
				return append(words, "-dev", "none", "-ngl", "0")
			}
			rates[side], err = tokenRate(ctx, command("llama-bench", "-o", "json",
				"-p", strconv.Itoa(prompt), "-n", strconv.Itoa(generated), "-r", strconv.Itoa(o.Runs)))
			if err != nil {
				return 0, 0, err
			}
			// Batches of the same size take the same kernels.
			length, batch := strconv.Itoa(prompt+generated), strconv.Itoa(max(prompt, 1))
			perplexities[side], err = perplexity(ctx, command("llama-perplexity", "-f", text, "--chunks", "1",
				"-c", length, "-b", length, "-ub", batch))
			if err != nil {
				return 0, 0, err
			}
		}
		// The two sides quantize activations differently.
		if ratio := perplexities[0] / perplexities[1]; math.IsNaN(ratio) || math.Abs(ratio-1) > 0.05 {
			return 0, 0, fmt.Errorf("wrong result: the perplexity is %g, and %g on the CPU", perplexities[0], perplexities[1])
		}
		return rates[0], rates[1], nil
	}
}

func tokenRate(ctx context.Context, command []string) (float64, error) {
	s, err := output(ctx, command)
	if err != nil {
		return 0, err
	}
	var results []struct {
		Rates []float64 `json:"samples_ts"`
	}
	if err := json.Unmarshal(s.out.Bytes(), &results); err != nil {
		return 0, fmt.Errorf("llama-bench: %w", err)
	}
	if len(results) != 1 || len(results[0].Rates) == 0 {
		return 0, fmt.Errorf("llama-bench printed %s", &s.out)
	}
	return median(results[0].Rates), nil
}

var estimate = regexp.MustCompile(`Final estimate: PPL = (\S+)`)

func perplexity(ctx context.Context, command []string) (float64, error) {
	s, err := output(ctx, command)
	if err != nil {
		return 0, err
	}
	match := estimate.FindSubmatch(slices.Concat(s.out.Bytes(), s.log.Bytes()))
	if match == nil {
		return 0, fmt.Errorf("llama-perplexity gave no estimate:\n%s", &s.log)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

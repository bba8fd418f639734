package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

//go:embed peer/gemm.c
var productSource []byte

const matrixSize = 1024

func product(element string) func(context.Context, *options, row) (float64, float64, error) {
	return func(ctx context.Context, o *options, r row) (float64, float64, error) {
		program := filepath.Join(o.Dir, "gemm")
		if err := os.WriteFile(program+".c", productSource, 0o666); err != nil {
			return 0, 0, err
		}
		compile := []string{"gcc", "-O2", program + ".c", "-o", program, "-lrocblas", "-lamdhip64", "-lopenblas", "-lm"}
		if _, err := output(ctx, compile); err != nil {
			return 0, 0, err
		}
		s, err := output(ctx, o.emulated(r, program, element, strconv.Itoa(matrixSize), strconv.Itoa(o.Runs)))
		if err != nil {
			return 0, 0, err
		}
		ours, native := make([]float64, o.Runs), make([]float64, o.Runs)
		for i := range o.Runs {
			if _, err := fmt.Fscan(&s.out, &ours[i], &native[i]); err != nil {
				return 0, 0, fmt.Errorf("the times of run %d: %w", i, err)
			}
		}
		const work = 2e-9 * matrixSize * matrixSize * matrixSize
		return work / median(ours), work / median(native), nil
	}
}

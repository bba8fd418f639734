#!/bin/sh
# Compiles kernels.cl for every target of the software GPU, into kernels.bundle.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
ids=host-x86_64-unknown-linux-gnu
set -- --input=/dev/null
for target in gfx1030 gfx90a gfx942 gfx950 gfx1100 gfx1151 gfx11-generic gfx12-generic; do
  # Internalising drops the callable twin that clang makes of each kernel.
  clang-22 -x cl -cl-std=CL1.2 -cl-no-stdinc -include builtins.h -nogpulib -fno-ident -O2 \
    --target=amdgcn-amd-amdhsa -mcpu=$target -mllvm -amdgpu-internalize-symbols kernels.cl -o "$work/$target"
  ids=$ids,hipv4-amdgcn-amd-amdhsa--$target
  set -- "$@" --input="$work/$target"
done
clang-offload-bundler-22 --type=o --compress --targets=$ids "$@" --output=kernels.bundle

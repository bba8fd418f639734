// HIP has CUDA's names for half precision.
#pragma once

#include "../cuda_fp16.h"

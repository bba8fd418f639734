// Source that knows of HIP tells the vendors apart as HIP does.
#pragma once

#ifdef __AMDGCN__
#undef __CUDA_ARCH__
#undef __CUDACC__
#define __HIP_PLATFORM_AMD__ 1
#else
#define __HIP_PLATFORM_NVIDIA__ 1
#endif

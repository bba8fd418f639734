// The C library's types and memory functions, and declarations of the host functions that programs use most.
#pragma once

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;
typedef long time_t;
typedef struct __doorbell_file FILE;

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
#define CLOCKS_PER_SEC 1000000l

#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRIX32 "X"
#define PRId64 "ld"
#define PRIi64 "li"
#define PRIu64 "lu"
#define PRIx64 "lx"
#define PRIX64 "lX"

__DOORBELL_INLINE void *memcpy(void *to, const void *from, size_t size) { return __builtin_memcpy(to, from, size); }
__DOORBELL_INLINE void *memmove(void *to, const void *from, size_t size) { return __builtin_memmove(to, from, size); }
__DOORBELL_INLINE void *memset(void *to, int byte, size_t size) { return __builtin_memset(to, byte, size); }

__host__ __device__ inline void *operator new(size_t, void *place) noexcept { return place; }
__host__ __device__ inline void *operator new[](size_t, void *place) noexcept { return place; }

extern "C" {
extern FILE *stdin, *stdout, *stderr;
__host__ int fprintf(FILE *, const char *, ...);
__host__ int puts(const char *);
__host__ int fflush(FILE *);
__host__ void *malloc(size_t);
__host__ void *calloc(size_t, size_t);
__host__ void free(void *);
__host__ void *memcpy(void *, const void *, size_t);
__host__ void *memset(void *, int, size_t);
__host__ int rand();
__host__ void srand(unsigned);
__host__ int atoi(const char *);
__host__ time_t time(time_t *);
[[noreturn]] __host__ void exit(int);
[[noreturn]] __host__ void abort();
}

namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
using ::intptr_t, ::uintptr_t, ::intmax_t, ::uintmax_t, ::ptrdiff_t, ::size_t;
using ::memcpy, ::memmove, ::memset, ::printf, ::fprintf, ::malloc, ::calloc, ::free, ::rand, ::exit;
using nullptr_t = decltype(nullptr);
} // namespace std

namespace cuda {
namespace std = ::std;
}

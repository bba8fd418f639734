// malloc and new. The heap is a variable of the program, which it has only if it uses them, so they need nothing from
// the host. No thread waits for another here, since the lanes of a wave cannot.
#pragma once

#include "atomic.h"

namespace __doorbell {

// A Heap is made of pages of 32 granules. A block lies within one page, or else is a run of whole pages.
//
// A page has a word in the map, whose low half marks the granules that are in use and whose high half those that end a
// block. So blocks need no headers, and neighbours that are freed merge by themselves.
class Heap {
public:
  static constexpr unsigned long granule = 16, page = 32 * granule, page_alignment = 256;

  template <unsigned long size> struct __Storage {
    static_assert(size > 0 && size <= 1ul << 32, "DOORBELL_HEAP_SIZE must be from 1 byte to 4 GiB");
    static constexpr unsigned long pages = (size + page - 1) / page;

    alignas(page_alignment) char bytes[pages * page];
    unsigned long map[pages], cursor;

    __device__ Heap __heap() { return {bytes, map, &cursor, pages}; }
  };

  __device__ Heap(char *bytes, unsigned long *map, unsigned long *cursor, unsigned pages)
      : bytes(bytes), map(map), cursor(cursor), pages(pages) {}

  __device__ void *allocate(unsigned long size) const {
    if (size > pages * page) return nullptr;
    long at = size <= page ? take_granules(size ? (size + granule - 1) / granule : 1)
                           : take_pages((size + page - 1) / page);
    if (at < 0) return nullptr;
    __threadfence(); // the last owner's accesses come first
    return bytes + at * granule;
  }

  __device__ void release(void *block) const {
    unsigned long offset = (unsigned long)block - (unsigned long)bytes, at = offset / granule;
    if (offset >= pages * page || offset % granule || !starts_block(at)) __builtin_trap();
    __threadfence();
    for (unsigned p = at / 32, first = at % 32, ends = 0; !ends && p < pages; p++, first = 0) {
      ends = (unsigned)(load(p) >> 32) >> first << first;
      unsigned end = ends & -ends, used = (2 * end - 1) >> first << first;
      atomicAnd(&map[p], ~(used | (unsigned long)end << 32));
    }
    atomicMin(cursor, at);
  }

private:
  __device__ unsigned long load(unsigned p) const {
    return __scoped_atomic_load_n(&map[p], __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  }

  __device__ bool starts_block(unsigned long at) const {
    if (!(load(at / 32) >> at % 32 & 1)) return false;
    return at == 0 || (load((at - 1) / 32) >> (at - 1) % 32 & 0x100000001) != 1;
  }

  // Searches start at the cursor, which counts granules. Each moves it on, so that threads look in different places,
  // and each release moves it back, so that blocks stay close together.
  __device__ long take_granules(unsigned count) const {
    unsigned long start = atomicAdd(cursor, count) / 32;
    for (unsigned step = 0, p = start % pages; step < pages; step++, p = p + 1 < pages ? p + 1 : 0) {
      for (unsigned long word = load(p);;) {
        unsigned fits = ~word; // where a run of free granules starts
        for (unsigned run = 1; run < count; run *= 2) fits &= fits >> (2 * run <= count ? run : count - run);
        if (!fits) break;
        unsigned first = __builtin_ctz(fits);
        unsigned long block = ((1ul << count) - 1 | 1ul << (31 + count)) << first;
        unsigned long seen = atomicCAS(&map[p], word, word | block);
        if (seen == word) {
          if (step > 1) atomicMax(cursor, (start + step) * 32);
          return p * 32l + first;
        }
        word = seen;
      }
    }
    return -1;
  }

  // Pages are taken from the last down. Whoever meets a page in use gives back what it has and goes on above that page,
  // so of the threads that contend for a place the lowest gets it. Another may have passed a place that was then given
  // back, and so it goes round twice.
  __device__ long take_pages(unsigned count) const {
    const unsigned long whole = 0xffffffff, end = 1ul << 63;
    unsigned long start = (atomicAdd(cursor, count * 32ul) + 31) / 32;
    for (unsigned long at = start; at < start + 2ul * pages;) {
      unsigned first = at % pages, left = count;
      if (first + count > pages) {
        at += pages - first;
        continue;
      }
      while (left && !load(first + left - 1)) left--;
      if (!left) {
        left = count;
        while (left && !atomicCAS(&map[first + left - 1], 0, left == count ? whole | end : whole)) left--;
        if (!left) {
          if (at > start) atomicMax(cursor, (at + count) * 32);
          return first * 32l;
        }
        for (unsigned p = first + left; p < first + count; p++) atomicExch(&map[p], 0);
      }
      at += left;
    }
    return -1;
  }

  char *bytes;
  unsigned long *map, *cursor;
  unsigned pages;
};

// heap_storage.h defines this, after the macros of the command line.
inline __device__ Heap __heap();
using __Heap = Heap;

inline __device__ __attribute__((noinline)) void *allocate(size_t size) { return __heap().allocate(size); }

inline __device__ __attribute__((noinline)) void release(void *block) {
  if (block) __heap().release(block);
}

__DOORBELL_INLINE void *allocate(size_t size, size_t alignment) {
  if (alignment > Heap::page_alignment) return nullptr;
  return allocate(alignment > Heap::granule && size < Heap::page ? Heap::page : size);
}

} // namespace __doorbell

__DOORBELL_INLINE void *malloc(size_t size) { return __doorbell::allocate(size); }

namespace std {
enum class align_val_t : size_t {};
struct nothrow_t {};
inline constexpr nothrow_t nothrow;
} // namespace std

// A source that defines any of the rest is compiled again with this macro.
#ifndef __DOORBELL_OWN_ALLOCATOR

__DOORBELL_INLINE void free(void *block) { __doorbell::release(block); }

__DOORBELL_INLINE void *calloc(size_t count, size_t size) {
  void *block = __builtin_mul_overflow(count, size, &size) ? nullptr : malloc(size);
  return block ? __builtin_memset(block, 0, size) : nullptr;
}

// There are no exceptions, so every form gives null when the heap is full. Clang is told to check for that.
#define __DOORBELL_OPERATORS(new_, delete_)                                                                            \
  inline __device__ void *operator new_(size_t size) { return malloc(size); }                                          \
  inline __device__ void *operator new_(size_t size, std::nothrow_t) noexcept { return malloc(size); }                 \
  inline __device__ void *operator new_(size_t size, std::align_val_t alignment) {                                     \
    return __doorbell::allocate(size, (size_t)alignment);                                                              \
  }                                                                                                                    \
  inline __device__ void *operator new_(size_t size, std::align_val_t alignment, std::nothrow_t) noexcept {            \
    return __doorbell::allocate(size, (size_t)alignment);                                                              \
  }                                                                                                                    \
  inline __device__ void operator delete_(void *block) noexcept { free(block); }                                       \
  inline __device__ void operator delete_(void *block, size_t) noexcept { free(block); }                               \
  inline __device__ void operator delete_(void *block, std::align_val_t) noexcept { free(block); }                     \
  inline __device__ void operator delete_(void *block, size_t, std::align_val_t) noexcept { free(block); }

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Winline-new-delete"
__DOORBELL_OPERATORS(new, delete)
__DOORBELL_OPERATORS(new[], delete[])
#pragma clang diagnostic pop
#undef __DOORBELL_OPERATORS

#endif

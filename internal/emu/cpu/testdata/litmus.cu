// Litmus tests of the memory model. Group 0 writes and group 1 reads, on different workers.

struct Tally {
  unsigned arrived, done, wrong;
};

#define LOAD(p, order) __atomic_load_n(p, __ATOMIC_##order)
#define STORE(p, value, order) __atomic_store_n(p, value, __ATOMIC_##order)
#define COMPILER_BARRIER asm volatile("" ::: "memory")

// Runs write until the reader has seen enough change. read returns how far the writer has come.
template <class Write, class Read> __device__ void race(Tally *t, unsigned rounds, Write write, Read read) {
  constexpr unsigned leastChanges = 3;
  if (blockIdx.x == 0) {
    for (unsigned i = 1; !LOAD(&t->done, RELAXED); i++) write(i);
    return;
  }
  for (unsigned i = 0, changes = 0, last = 0; i < rounds || changes < leastChanges; i++) {
    unsigned seen = __builtin_amdgcn_readfirstlane(read());
    changes += seen != last, last = seen;
  }
  STORE(&t->done, 1, RELAXED);
}

template <int N> using Record = unsigned __attribute__((ext_vector_type(N)));

struct Global {
  template <int N> static __device__ Record<N> load(char *base, int at) {
    Record<N> r;
    if constexpr (N == 3) { // Clang would load four words.
      asm volatile(
#if defined(__GFX11__) || defined(__GFX12__)
          "global_load_b96"
#else
          "global_load_dwordx3"
#endif
          " %0, %1, %2\n s_waitcnt vmcnt(0)" : "=v"(r) : "v"(at), "s"(base) : "memory");
    } else {
      r = *(volatile __attribute__((address_space(1))) Record<N> *)(base + at);
    }
    return r;
  }
  template <int N> static __device__ void store(char *base, int at, Record<N> r) {
    __builtin_memcpy(__builtin_assume_aligned(base + at, 4), &r, 4 * N);
    COMPILER_BARRIER;
  }
};

struct Flat {
  static __device__ char *hide(char *p) {
    asm volatile("" : "+v"(p));
    return p;
  }
  template <int N> static __device__ Record<N> load(char *base, int at) {
    Record<N> r;
    COMPILER_BARRIER;
    __builtin_memcpy(&r, __builtin_assume_aligned(hide(base + at), 4), 4 * N);
    return r;
  }
  template <int N> static __device__ void store(char *base, int at, Record<N> r) {
    Global::store<N>(hide(base + at), 0, r);
  }
};

struct Buffer {
  static __device__ auto describe(char *base) {
    constexpr unsigned rawDwords = 0x31027000;
    return __builtin_amdgcn_make_buffer_rsrc(base, 0, 1 << 20, rawDwords);
  }
  template <int N> static __device__ Record<N> load(char *base, int at) {
    COMPILER_BARRIER;
    if constexpr (N == 2) return __builtin_amdgcn_raw_buffer_load_b64(describe(base), at, 0, 1);
    if constexpr (N == 3) return __builtin_amdgcn_raw_buffer_load_b96(describe(base), at, 0, 1);
    if constexpr (N == 4) return __builtin_amdgcn_raw_buffer_load_b128(describe(base), at, 0, 1);
  }
  template <int N> static __device__ void store(char *base, int at, Record<N> r) {
    if constexpr (N == 2) __builtin_amdgcn_raw_buffer_store_b64(r, describe(base), at, 0, 0);
    if constexpr (N == 3) __builtin_amdgcn_raw_buffer_store_b96(r, describe(base), at, 0, 0);
    if constexpr (N == 4) __builtin_amdgcn_raw_buffer_store_b128(r, describe(base), at, 0, 0);
    COMPILER_BARRIER;
  }
};

// All words of a record are stored equal, so a load whose words differ is torn.
template <class Way, int N> __device__ void records(Tally *t, unsigned rounds, char *base, int at, bool active = true) {
  auto write = [&](unsigned i) {
    if (active) Way::template store<N>(base, at, Record<N>(i));
  };
  auto read = [&] {
    Record<N> r = Way::template load<N>(base, at);
    bool aligned = (unsigned long)(base + at) % (N == 2 ? 8 : 16) == 0;
    if (aligned && (r[0] != r[1] || r[0] != r[N - 1])) t->wrong = 1;
    return r[0];
  };
  race(t, rounds, write, read);
}

// Each pattern of addresses takes another way through generated code.
template <class Way, int N> __global__ void tear(Tally *t, unsigned rounds, char *base, int pattern) {
  int lane = threadIdx.x;
  switch (pattern) {
  case 0: return records<Way, N>(t, rounds, base, lane * 4 * N);
  case 1: return records<Way, N>(t, rounds, base, lane * 4 * N, lane % 3 != 1);
  case 2: return records<Way, N>(t, rounds, base, 0);
  case 3: return records<Way, N>(t, rounds, base, lane * 32);
  case 4: return records<Way, N>(t, rounds, base, (lane ^ 5) * 48);
  }
}

#define TEAR(Way) \
  template __global__ void tear<Way, 2>(Tally *, unsigned, char *, int); \
  template __global__ void tear<Way, 3>(Tally *, unsigned, char *, int); \
  template __global__ void tear<Way, 4>(Tally *, unsigned, char *, int);
TEAR(Global) TEAR(Flat) TEAR(Buffer)

// Lanes take turns between two allocations, which generated code leaves to Go.
extern "C" __global__ void tear_across(Tally *t, unsigned rounds, char *even, char *odd) {
  records<Flat, 4>(t, rounds, threadIdx.x % 2 ? odd : even, threadIdx.x * 16);
}

// It stores 12 bytes again and again, while the reader counts in the word after them.
extern "C" __global__ void neighbours(Tally *t, unsigned rounds, char *base) {
  unsigned count = 0;
  volatile unsigned *words = (unsigned *)base + threadIdx.x * 4;
  race(t, rounds, [&](unsigned i) { Global::store<3>(base, threadIdx.x * 16, Record<3>(i)); }, [&] {
    if (words[3] != count) t->wrong = 1;
    words[3] = ++count;
    return words[0];
  });
}

// A wave reads an address once, however many of its lanes ask for it.
extern "C" __global__ void one_read(Tally *t, unsigned rounds, unsigned *word) {
  race(t, rounds, [&](unsigned i) { STORE(word, i, RELAXED); }, [&] {
    unsigned seen = LOAD((unsigned *)Flat::hide((char *)word), RELAXED);
    if (seen != __builtin_amdgcn_readfirstlane(seen)) t->wrong = 1;
    return seen;
  });
}

// The last lane loads the flag before the first loads the data, which is therefore at least as new.
extern "C" __global__ void loads_in_order(Tally *t, unsigned rounds, unsigned *words) {
  auto write = [&](unsigned i) {
    STORE(words, i, RELAXED);
    STORE(words + 31, i, RELEASE);
  };
  race(t, rounds, write, [&] {
    auto mine = (volatile __attribute__((address_space(1))) unsigned *)words + threadIdx.x;
    unsigned flag = *mine, data = *mine;
    flag = __builtin_amdgcn_readlane(flag, 31);
    if (__builtin_amdgcn_readlane(data, 0) < flag) t->wrong = 1;
    return flag;
  });
}

// All lanes store plain data, and then one raises the flag.
extern "C" __global__ void message_passing(Tally *t, unsigned rounds, unsigned *words) {
  auto write = [&](unsigned i) {
    words[64 + threadIdx.x] = i;
    __threadfence();
    if (threadIdx.x == 0) STORE(words, i, RELAXED);
  };
  race(t, rounds, write, [&] {
    unsigned flag = LOAD(words, ACQUIRE);
    if (words[64 + threadIdx.x] < flag) t->wrong = 1;
    return flag;
  });
}

// Each group stores its round and then loads the other's. They cannot both miss each other's store.
extern "C" __global__ void store_buffering(Tally *t, unsigned rounds, unsigned *words, unsigned *seen, bool fence) {
  unsigned *mine = words + 32 * blockIdx.x, *theirs = words + 32 * (1 - blockIdx.x);
  atomicAdd(&t->arrived, 1);
  while (LOAD(&t->arrived, RELAXED) < 2) {}
  seen += rounds * blockIdx.x;
  for (unsigned i = 1; i <= rounds; i++) {
    if (fence) {
      STORE(mine, i, RELAXED);
      __atomic_thread_fence(__ATOMIC_SEQ_CST);
      seen[i - 1] = LOAD(theirs, RELAXED);
    } else {
      STORE(mine, i, SEQ_CST);
      seen[i - 1] = LOAD(theirs, SEQ_CST);
    }
  }
}

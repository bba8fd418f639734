// Every atomic update, each on a word of its own. atomics_test.go in the root package works out what each must give.

struct Case {
  unsigned long word;
  long result;   // what one more update returns, once every thread has made its own
  char name[48]; // the type, the operation and the function
};

__device__ __attribute__((noinline)) void copy(char *to, const char *from) {
  while ((*to++ = *from++)) {}
}

template <class T, class F> __device__ void run(Case *&next, const char *name, F update) {
  Case *c = next++;
  if (threadIdx.x == 0) {
    c->word = 0;
    *(T *)&c->word = 77;
    copy(c->name, name);
  }
#pragma nounroll
  for (int round = 0; round < 2; round++) {
    __syncthreads();
    if (round == 0 || threadIdx.x == 0) {
      T old = update((T *)&c->word, T(int(threadIdx.x) * 74 - 3001));
      if (round == 1) c->result = long(old);
    }
  }
}

#define RUN(T, op, function, ...)                                                                                      \
  run<T>(next, #T " " #op " " #function, [](T *p, T v) { return function(p, __VA_ARGS__); });

#define NUMBERS(T, scope)                                                                                              \
  RUN(T, add, atomicAdd##scope, v) RUN(T, sub, atomicSub##scope, v)                                                    \
  RUN(T, min, atomicMin##scope, v) RUN(T, max, atomicMax##scope, v)

#define INTEGERS(T, scope)                                                                                             \
  NUMBERS(T, scope) RUN(T, and, atomicAnd##scope, v) RUN(T, or, atomicOr##scope, v) RUN(T, xor, atomicXor##scope, v)

#define SCOPE(scope)                                                                                                   \
  INTEGERS(int, scope) INTEGERS(uint64_t, scope) NUMBERS(float, scope) NUMBERS(double, scope)                          \
  RUN(unsigned, inc, atomicInc##scope, 100) RUN(unsigned, dec, atomicDec##scope, 100)                                  \
  RUN(int, none, atomicAdd##scope, 0) RUN(int, none, atomicSub##scope, 0) /* which LLVM turns into an or */

#define BUILTINS(T)                                                                                                    \
  RUN(T, add, __atomic_fetch_add, v, __ATOMIC_RELAXED) RUN(T, sub, __atomic_fetch_sub, v, __ATOMIC_RELEASE)            \
  RUN(T, min, __atomic_fetch_min, v, __ATOMIC_ACQUIRE) RUN(T, max, __atomic_fetch_max, v, __ATOMIC_ACQ_REL)            \
  RUN(T, and, __atomic_fetch_and, v, __ATOMIC_SEQ_CST) RUN(T, xor, __atomic_fetch_xor, v, __ATOMIC_RELAXED)

extern "C" __global__ void update(Case *next) {
  SCOPE(_block) SCOPE() SCOPE(_system)
  BUILTINS(long) BUILTINS(uint8_t)
  RUN(float, max, __atomic_fetch_max, v, __ATOMIC_RELAXED)
  RUN(int, or, __sync_fetch_and_or, v)
  RUN(int, or, __atomic_or_fetch, v, __ATOMIC_RELAXED)
  RUN(int, min, __scoped_atomic_fetch_min, v, __ATOMIC_RELAXED, __MEMORY_SCOPE_WVFRNT)
  RUN(int, xor, __hip_atomic_fetch_xor, v, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)
}

__device__ unsigned ticket;

// mixed has lanes of one wave update the card's memory and the host's at once, by pointers that are not arguments.
extern "C" __global__ void mixed(unsigned **words) {
  atomicInc(words[threadIdx.x % 2], 1000);
  atomicInc(&ticket, 1000);
}

extern "C" __global__ void say(int n) {
  printf("thread %d\n", threadIdx.x);
  assert(threadIdx.x != n);
}

struct Term {
  char sign;
  const int *value;
};

__constant__ int factor;

template <class T> __global__ void apply(Term term, T *total, long *done) {
  *total += (term.sign == '-' ? -factor : factor) * *term.value;
  printf("%s %d\n", "total", *total);
  __atomic_store_n(done, 1, __ATOMIC_RELEASE);
}
template __global__ void apply<int>(Term, int *, long *);

// OpenMP's target regions use the host's memory where it is, with no map clause.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#pragma omp requires unified_shared_memory

enum { N = 1000 };

struct node {
  struct node *next;
  int value;
};

static int statics[N];

int main(void) {
  int stack[N], *onStack = stack, *inStatic = statics, *heap = calloc(N, sizeof *heap), sum = 0, onHost = 1;
  struct node *list = NULL;
  for (int i = 0; i < N; i++) {
    struct node *next = list;
    *(list = malloc(sizeof *list)) = (struct node){next, i};
    stack[i] = i, statics[i] = 2 * i;
  }
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) heap[i] = onStack[i] + inStatic[i];
#pragma omp target map(tofrom : sum, onHost)
  for (struct node *n = list; n; n = n->next) sum += heap[n->value], onHost = omp_is_initial_device();
  if (onHost || sum != 3 * N * (N - 1) / 2) return printf("got %d, on the host: %d\n", sum, onHost), 1;
  puts("PASS");
}

// The nbody kernel on plain threads: how far this machine's cores scale.
// Usage: threads BODIES THREADS. It prints the seconds that a run takes, and a checksum.
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static int bodies, threads;
static float *x, *y, *z, *mass, *force;

static void *work(void *number) {
  for (long i = (long)number * bodies / threads; i < ((long)number + 1) * bodies / threads; i++) {
    float ax = 0, ay = 0, az = 0;
    for (int j = 0; j < bodies; j++) {
      float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      float r = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f), s = mass[j] * r * r * r;
      ax += dx * s, ay += dy * s, az += dz * s;
    }
    force[i] = ax * ax + ay * ay + az * az;
  }
  return NULL;
}

static float *random_floats(void) {
  float *values = malloc(bodies * sizeof *values);
  for (int i = 0; i < bodies; i++) values[i] = drand48();
  return values;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  bodies = atoi(argv[1]), threads = atoi(argv[2]);
  x = random_floats(), y = random_floats(), z = random_floats(), mass = random_floats(), force = random_floats();
  pthread_t ids[threads];
  struct timespec start, end;
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (long t = 0; t < threads; t++)
    if (pthread_create(&ids[t], NULL, work, (void *)t)) return 1;
  for (int t = 0; t < threads; t++) pthread_join(ids[t], NULL);
  clock_gettime(CLOCK_MONOTONIC, &end);
  double sum = 0;
  for (int i = 0; i < bodies; i++) sum += force[i];
  printf("%f %a\n", end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) * 1e-9, sum);
}

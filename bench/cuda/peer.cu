// The CUDA C++ side of the benchmark, which peer.go builds with nvcc. It reads requests "WORK GRAPH COUNT WORDS SEED",
// one to a line, and answers each with "NANOSECONDS CPU_NANOSECONDS RESULT". doorbell.go does the same work in Go.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#include "kernels.cu"

static void check(cudaError_t err) {
  if (err != cudaSuccess) {
    fprintf(stderr, "peer: %s\n", cudaGetErrorString(err));
    exit(1);
  }
}

static long long now(clockid_t clock) {
  timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000ll + t.tv_nsec;
}

static cudaStream_t stream;
static u64 *sum, *device, *pinned;
static std::vector<u64> pageable;

static std::string work;
static int graph;
static u32 count;
static u64 words, seed;
static long long took, used;

static void drain() { check(cudaStreamSynchronize(stream)); }

template <typename F> static void timed(u32 times, F f) {
  check(cudaDeviceSynchronize());
  used = now(CLOCK_PROCESS_CPUTIME_ID), took = now(CLOCK_MONOTONIC);
  for (u32 i = 0; i < times; i++)
    f();
  drain();
  took = now(CLOCK_MONOTONIC) - took, used = now(CLOCK_PROCESS_CPUTIME_ID) - used;
}

// Returns a graph of what f submits. It is made once for each kind of work, outside the timing.
template <typename F> static cudaGraphExec_t captured(F f) {
  static std::map<std::string, cudaGraphExec_t> graphs;
  cudaGraphExec_t &exec = graphs[work];
  if (!exec) {
    cudaGraph_t g;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    f();
    check(cudaStreamEndCapture(stream, &g));
    check(cudaGraphInstantiate(&exec, g, 0));
  }
  return exec;
}

// Times some rounds of submitting, plainly or as a graph, and waiting.
template <typename F> static void rounds(u32 times, F submit) {
  if (cudaGraphExec_t exec = graph ? captured(submit) : nullptr)
    timed(times, [&] { check(cudaGraphLaunch(exec, stream)), drain(); });
  else
    timed(times, [&] { submit(), drain(); });
}

static void burst() {
  u32 x = 1;
  for (u32 i = 0; i < count; i++) {
    x = x * 1664525 + 1013904223;
    u32 groups = 1 + (x >> 16) % 8, size = 32 * (1 + (x >> 20) % 4);
    switch ((x >> 24) % 3) {
    case 0:
      step<<<groups, size, 0, stream>>>(sum, x);
      break;
    case 1:
      mix<<<groups, size, 0, stream>>>(sum, x, i);
      break;
    default:
      fold<<<groups, size, 0, stream>>>(x, sum, (u64)i << 20);
    }
  }
}

static void generateOnHost(u64 *host) {
  for (u64 i = 0; i < words; i++)
    host[i] = (i + seed) * 0x9e3779b97f4a7c15;
}

static u64 digestOnHost(const u64 *host) {
  u64 total = seed;
  for (u64 i = 0; i < words; i++)
    total += host[i] * (2 * i + 1);
  return total;
}

static u64 readSum() {
  u64 result;
  drain();
  check(cudaMemcpy(&result, sum, sizeof result, cudaMemcpyDeviceToHost));
  return result;
}

static u64 upload(u64 *host) {
  generateOnHost(host);
  timed(count, [&] { // cudaMemcpy may return before the last of the data has arrived
    check(cudaMemcpy(device, host, 8 * words, cudaMemcpyHostToDevice));
    check(cudaStreamSynchronize(0));
  });
  digest<<<1024, 256, 0, stream>>>(sum, device, words);
  return readSum();
}

static u64 download(u64 *host) {
  generate<<<1024, 256, 0, stream>>>(device, words, seed);
  timed(count, [&] { check(cudaMemcpy(host, device, 8 * words, cudaMemcpyDeviceToHost)); });
  return digestOnHost(host);
}

static u64 exchange() {
  u64 *host = pageable.data(), bytes = 8 * words;
  generateOnHost(host);
  if (!graph) {
    timed(count, [&] {
      check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
      increment<<<1, words>>>(device);
      check(cudaMemcpy(host, device, bytes, cudaMemcpyDeviceToHost));
    });
    return digestOnHost(host);
  }
  cudaGraphExec_t exec = captured([&] {
    check(cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, stream));
    increment<<<1, words, 0, stream>>>(device);
    check(cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDeviceToHost, stream));
  });
  timed(count, [&] {
    memcpy(pinned, host, bytes);
    check(cudaGraphLaunch(exec, stream));
    drain();
    memcpy(host, pinned, bytes);
  });
  return digestOnHost(host);
}

static u64 query() {
  cudaEvent_t event;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  step<<<1, 1, 0, stream>>>(sum, 7);
  check(cudaEventRecord(event, stream));
  u64 done = 0;
  timed(count, [&] { done += cudaEventQuery(event) == cudaSuccess; });
  check(cudaEventDestroy(event));
  return done;
}

static u64 perform() {
  if (work == "burst")
    return rounds(1, burst), readSum();
  if (work == "round-trip")
    return rounds(count, [] { step<<<1, 1, 0, stream>>>(sum, 7); }), readSum();
  if (work == "long")
    return rounds(count, [] { linger<<<1, 1, 0, stream>>>(sum, words); }), readSum();
  if (work == "exchange")
    return exchange();
  if (work == "query")
    return query();
  u64 *host = work.find("pinned") == 0 ? pinned : pageable.data();
  return work.find("-up") != std::string::npos ? upload(host) : download(host);
}

int main(int, char **argv) {
  u64 mostWords = strtoull(argv[1], nullptr, 10), mostPinned = strtoull(argv[2], nullptr, 10);
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&sum, sizeof *sum));
  check(cudaMalloc(&device, 8 * mostWords));
  check(cudaMallocHost(&pinned, 8 * mostPinned));
  pageable.resize(mostWords);

  char name[32];
  while (scanf("%31s %d %u %llu %llu", name, &graph, &count, &words, &seed) == 5) {
    work = name;
    check(cudaMemcpy(sum, &seed, sizeof seed, cudaMemcpyHostToDevice));
    u64 result = perform();
    check(cudaGetLastError());
    printf("%lld %lld %llu\n", took, used, result);
    fflush(stdout);
  }
}

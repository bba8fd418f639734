// The frame of a self-checking program: named cases, and checks that end the program when they fail.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <iostream>
#include <numeric>
#include <random>
#include <vector>

// Skips destructors, which could wait for a kernel that will never end.
template <class... Parts> [[noreturn]] void fail(const char *file, int line, const Parts &...parts) {
  std::cerr.precision(17);
  ((std::cerr << file << ':' << line << ": ") << ... << parts) << std::endl;
  std::fflush(stdout);
  std::_Exit(1);
}

template <class T> void checkEqual(const char *file, int line, const std::vector<T> &got, const std::vector<T> &want) {
  if (got.size() != want.size()) fail(file, line, "got ", got.size(), " elements, want ", want.size());
  for (size_t i = 0; i < got.size(); i++)
    if (got[i] != want[i]) fail(file, line, "element ", i, " is ", +got[i], ", want ", +want[i]);
}

template <class Got, class Want> void checkEqual(const char *file, int line, const Got &got, const Want &want) {
  if (got != want) fail(file, line, "got ", got, ", want ", want);
}

#define FAIL(...) fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? void() : FAIL("not true: " #condition))
#define CHECK_EQUAL(...) checkEqual(__FILE__, __LINE__, __VA_ARGS__)

// The vector f(0), f(1), ..., f(n-1).
template <class T, class F> std::vector<T> tabulate(size_t n, F f) {
  std::vector<T> values(n);
  for (size_t i = 0; i < n; i++) values[i] = f(i);
  return values;
}

// The same random integers on every run.
template <class T> std::vector<T> randomIntegers(size_t n, unsigned seed = 1) {
  std::mt19937_64 random(seed);
  return tabulate<T>(n, [&](size_t) { return T(random()); });
}

// Many kernels here take a step, value * 3 + addend. Steps do not commute, so a result shows the order of their work.
inline std::vector<unsigned> afterSteps(std::vector<unsigned> values, const std::vector<unsigned> &addends) {
  for (unsigned addend : addends)
    for (unsigned &value : values) value = value * 3 + addend;
  return values;
}

struct Case {
  const char *name;
  void (*run)();
};

#define CASE(...) Case{#__VA_ARGS__, __VA_ARGS__}

// Runs the case that the command line names, or else all. The last line, PASS, shows that nothing ended it early.
inline int runCases(int argc, char **argv, std::initializer_list<Case> cases) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  bool found = false;
  for (const Case &c : cases) {
    if (argc > 1 && std::strcmp(argv[1], c.name) != 0) continue;
    std::printf("case %s\n", c.name);
    c.run();
    found = true;
  }
  if (!found) FAIL("no such case: ", argv[1]);
  std::puts("PASS");
  return 0;
}

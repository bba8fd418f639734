// A program that can print, so that its device has output to look for.

#include <stdio.h>

extern "C" __global__ void greet(int times) {
  for (int i = 0; i < times; i++)
    printf("hello\n");
}

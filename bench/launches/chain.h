/* What the two chains in C share. Each prints the microseconds for each link, and its result. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Links that come before the timed ones. */
enum { kWarmUp = 1000 };

static inline long links_wanted(int count, char** words) {
  const long links = count == 2 ? strtol(words[1], NULL, 10) : 0;
  if (links > 0) return links;
  (void)fprintf(stderr, "usage: %s COUNT\n", words[0]);
  exit(2);
}

static inline double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e6 * (double)now.tv_sec + (double)now.tv_nsec / 1e3;
}

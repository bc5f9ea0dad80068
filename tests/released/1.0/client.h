#ifndef CLIENT_H
#define CLIENT_H

#include <stdio.h>
#include <stdlib.h>
#include <tenure/c_api.h>

#define COUNT(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))
#define EXPECT(condition) expect(condition, TN_SITE ": " #condition)
#define OK(call) EXPECT((call) == TN_OK)

static inline void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s is false. The last error: %s\n", what, TnGetLastError());
  exit(1);
}

TnNDArrayHandle pair_of(const TnCallContext* call, float first, float second);
int is_near(const TnCallContext* call, TnNDArrayHandle pair, float first, float second);

/* Both work in the current folder. */
void write_files(const TnCallContext* call);
void read_files(const TnCallContext* call);

#endif

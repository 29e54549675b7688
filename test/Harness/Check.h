/* An assertion that NDEBUG leaves in. */

#ifndef MP_TEST_HARNESS_CHECK_H
#define MP_TEST_HARNESS_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                     \
  do {                                                                         \
    if (!(condition)) {                                                        \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);  \
      abort();                                                                 \
    }                                                                          \
  } while (0)

#endif /* MP_TEST_HARNESS_CHECK_H */

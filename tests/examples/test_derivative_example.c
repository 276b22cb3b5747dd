// The examples whose losses contain a derivative. The numbers are PyTorch's from the same start, as
// tests/pytorch/check_examples.py prints them.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

static void assert_prints(const char* output, const char* label, double expected, double within) {
  ASSERT_CONTAINS(output, label);
  if (!(fabs(strtod(strstr(output, label) + strlen(label), NULL) - expected) <= within)) {
    FAIL("expected %g after '%s' in:\n%s", expected, label, output);
  }
}

static void the_oscillator_is_solved(void) {
  const char* output = run_built(0, "examples/oscillator", "12");
  assert_prints(output, "step 0: loss ", 1.66607, 1e-4);
  assert_prints(output, "step 1: loss ", 0.389583, 0.02);
  assert_prints(output, "the exact solution: ", 0, 0.02);
}

static void the_gan_follows_pytorch(void) {
  const char* output = run_built(0, "examples/gan", "3");
  assert_prints(output, "step 0: critic ", -0.0130429, 1e-4);
  assert_prints(output, "step 2: critic ", -0.325729, 2e-3);
  assert_prints(strstr(output, "step 2"), "generator ", 0.026576, 2e-3);
}

TEST_MAIN(TEST(the_oscillator_is_solved), TEST(the_gan_follows_pytorch))

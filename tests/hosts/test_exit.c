// A program may end while Tenon's threads are alive. Windows kills them first, wherever they are,
// and only then runs the libraries' destructors.
#include "support/test.h"

static void main_returns(void) {
  assert_string_equal(run_built(7, "tests/hosts/leaver", "main"), "leaving\n");
}

static void another_thread_exits(void) {
  assert_string_equal(run_built(7, "tests/hosts/leaver", "thread"), "leaving\n");
}

TEST_MAIN(TEST(main_returns), TEST(another_thread_exits))

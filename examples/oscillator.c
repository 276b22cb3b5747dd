// Solves a differential equation with a network and LBFGS. models/oscillator.c has the loss.
#include "models/oscillator.h"

#include <math.h>
#include <stdio.h>
#include <tenon.h>

#include "support/example.h"

enum { kPoints = 256, kWidth = 32 };

int main(int argc, char** argv) {
  const int64_t steps = argc > 1 ? parse_integer("the number of steps", argv[1], 1, 10000) : 20;
  tn_scope* scope;
  tn_generator* generator;
  CHECK(tn_scope_create(&scope));
  KEEP(scope, generator, tn_generator_default(&generator));
  CHECK(tn_generator_manual_seed(generator, 0));
  const Oscillator problem = oscillator_create(scope, kPoints, kWidth);

  // One step is up to 20 iterations, and gives the loss before the first.
  for (int step = 0; step < steps; ++step) {
    double loss;
    CHECK(tn_optimizer_step_with_closure(problem.optimizer, oscillator_evaluate,
                                         (uintptr_t)&problem, &loss));
    printf("step %d: loss %.6e\n", step, loss);
  }

  tn_tensor* u;
  double error = 0;
  KEEP(scope, u, tn_module_infer(problem.model, problem.times, &u));
  for (int i = 0; i < kPoints; ++i) {
    const double t = element(problem.times, i);
    error = fmax(error, fabs(element(u, i) - exp(-t) * (cos(6 * t) + sin(6 * t) / 6)));
  }
  printf("largest distance from the exact solution: %.1e\n", error);
  tn_scope_destroy(scope);
  return 0;
}

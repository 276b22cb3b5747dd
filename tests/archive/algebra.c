// Reaches every routine of an archive's OpenBLAS, from which the unused kernels are cut out. The
// larger matrices take LAPACK's blocked and divide-and-conquer paths.
#include <stdio.h>
#include <stdlib.h>
#include <tenon.h>

static tn_scope* scope;
static tn_tensor* result;
static double tolerance;

static void check(tn_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", tn_error_message(error));
  exit(1);
}

static tn_tensor* kept(tn_error* error) {
  check(error);
  check(tn_scope_adopt(scope, result));
  return result;
}

static tn_tensor* times(tn_tensor* a, tn_tensor* b) { return kept(tn_matmul(a, b, &result)); }
static tn_tensor* mirror(tn_tensor* a) { return kept(tn_transpose(a, 0, 1, &result)); }
static tn_tensor* diagonal(tn_tensor* a) { return kept(tn_diag(a, 0, &result)); }

static tn_tensor* normal(int64_t rows, int64_t columns, tn_dtype dtype) {
  return kept(tn_randn((int64_t[]){rows, columns}, 2, dtype, NULL, NULL, &result));
}

static double largest(tn_tensor* a) {
  double value = 0;
  tn_tensor* magnitudes = kept(tn_abs(a, &result));
  check(tn_tensor_item(kept(tn_amax(magnitudes, NULL, 0, false, &result)), &value));
  return value;
}

static void expect_close(const char* name, tn_tensor* got, tn_tensor* wanted) {
  const double error = largest(kept(tn_sub(got, wanted, &result))) / largest(wanted);
  if (error <= tolerance) return;
  fprintf(stderr, "%s is wrong by %g\n", name, error);
  exit(1);
}

static void check_svd(tn_tensor* a) {
  tn_tensors* list = NULL;
  tn_tensor* parts[3];
  check(tn_svd(a, false, &list));
  for (size_t i = 0; i < 3; ++i) parts[i] = kept(tn_tensors_get(list, i, &result));
  tn_tensors_destroy(list);
  expect_close("svd", times(times(parts[0], diagonal(parts[1])), parts[2]), a);
}

static void check_solvers(tn_tensor* tall, tn_tensor* square, tn_tensor* x) {
  expect_close("solve", kept(tn_solve(square, times(square, x), &result)), x);
  expect_close("lstsq", kept(tn_lstsq(tall, times(tall, x), -1, &result)), x);
  tn_tensor* lower = kept(tn_cholesky(square, false, &result));
  expect_close("cholesky", times(lower, mirror(lower)), square);
  tn_tensor* b = times(lower, x);
  expect_close("solve_triangular", kept(tn_solve_triangular(lower, b, false, false, &result)), x);
}

static void check_size(int64_t n, tn_dtype dtype) {
  tn_tensor* tall = normal(3 * n, n, dtype);
  tn_tensor* square = times(mirror(tall), tall);
  check_solvers(tall, square, normal(n, 1, dtype));
  check_solvers(tall, square, normal(n, 5, dtype));
  check_svd(tall);
  check_svd(mirror(tall));
  check_svd(square);

  tn_tensor *q = NULL, *values = NULL;
  tn_tensor* r = kept(tn_qr(tall, false, &q, &result));
  expect_close("qr", times(q, r), tall);
  tn_tensor* vectors = kept(tn_eigh(square, false, &values, &result));
  expect_close("eigh", times(times(vectors, diagonal(values)), mirror(vectors)), square);
  tn_tensor* one = kept(tn_full(NULL, 0, 1, dtype, NULL, &result));
  expect_close("det", kept(tn_abs(kept(tn_det(vectors, &result)), &result)), one);
  tn_tensor_destroy(q);
  tn_tensor_destroy(values);
  check(tn_scope_clear(scope));
}

int main(void) {
  check(tn_scope_create(&scope));
  const int64_t sizes[] = {1, 7, 40, 140};
  for (size_t i = 0; i < sizeof sizes / sizeof *sizes; ++i) {
    tolerance = 1e-4;
    check_size(sizes[i], TN_FLOAT32);
    tolerance = 1e-12;
    check_size(sizes[i], TN_FLOAT64);
  }
  tn_scope_destroy(scope);
  return 0;
}

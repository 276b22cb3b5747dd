#include "cpu/gemm/blas.h"

#include <cblas.h>

#include <algorithm>
#include <array>
#include <climits>
#include <tuple>
#include <type_traits>

#include "core/error.h"
#include "core/fork.h"
#include "cpu/gemm/openblas.h"
#include "os/wait.h"

namespace tenon::cpu::blas {
namespace {

struct Library {
  template <class Function>
  Function* find(const char* name) const {
    void* symbol = find_function(name);
    TN_REQUIRE(symbol, kDevice, "OpenBLAS has no function {}", name);
    return reinterpret_cast<Function*>(symbol);
  }

#define TN_FUNCTION(member, name) decltype(name)* member = find<decltype(name)>(#name)
  TN_FUNCTION(sgemm, cblas_sgemm);
  TN_FUNCTION(dgemm, cblas_dgemm);
  TN_FUNCTION(sgemv, cblas_sgemv);
  TN_FUNCTION(dgemv, cblas_dgemv);
  TN_FUNCTION(sdot, cblas_sdot);
  TN_FUNCTION(ddot, cblas_ddot);
  TN_FUNCTION(flavour, openblas_get_parallel);
  TN_FUNCTION(threads, openblas_get_num_threads);
  TN_FUNCTION(set_threads, openblas_set_num_threads);
  TN_FUNCTION(kernel_name, openblas_get_corename);
#undef TN_FUNCTION
  // It has a table of at least 50 work buffers, one for each call in flight. A serial build does
  // not lock that table.
  mutable std::atomic<uint32_t> turns{flavour() == OPENBLAS_SEQUENTIAL ? 1U : 48U};
  mutable std::atomic<int> waiting{0};
};

const Library& openblas() {
  return made_once([] {
    static const Library library;
    return &library;
  });
}

Mutex session_mutex;
int open_sessions = 0;
int host_threads = 1;

// One call's use of OpenBLAS, whose locks a fork must not copy.
class Turn {
 public:
  Turn() {
    const Library& library = openblas();
    for (uint32_t left = library.turns;
         left == 0 || !library.turns.compare_exchange_weak(left, left - 1); left = library.turns) {
      if (left > 0) continue;
      ++library.waiting;
      os::wait_while(library.turns, 0);
      --library.waiting;
    }
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    ++openblas().turns;
    if (openblas().waiting > 0) os::wake(openblas().turns, 1);
  }

 private:
  ForkDelay delay_;
};

template <class T>
const T* element(Matrix<T> matrix, int64_t row, int64_t column) {
  return matrix.data +
         (matrix.transposed ? column * matrix.stride + row : row * matrix.stride + column);
}

// The stride of a single row is never used, but OpenBLAS checks it, and prints a complaint.
int64_t leading(int64_t rows, int64_t columns, int64_t stride) {
  return rows <= 1 ? std::max<int64_t>(columns, 1) : std::max<int64_t>(stride, 1);
}

template <class T>
int64_t leading(Matrix<T> matrix, int64_t rows, int64_t columns) {
  return matrix.transposed ? leading(columns, rows, matrix.stride)
                           : leading(rows, columns, matrix.stride);
}

template <class T>
void multiply_small(int m, int n, int k, Matrix<T> a, Matrix<T> b, T beta, T* c, int64_t c_stride) {
  const auto order = [](bool transposed) { return transposed ? CblasTrans : CblasNoTrans; };
  const int a_step = a.transposed ? leading(a, m, k) : 1;  // along the sum
  const int b_step = b.transposed ? 1 : leading(b, k, n);
  // gemm would pack both factors, though one of them is read only once.
  const auto call = [&](auto gemm, auto gemv, auto dot) {
    if (m == 1 && n == 1) {
      *c = dot(k, a.data, a_step, b.data, b_step) + (beta == 0 ? 0 : beta * *c);
    } else if (m == 1 || (n == 1 && c_stride == 1)) {
      // Some versions scale the old result by a zero beta, which would keep a NaN.
      if (beta == 0) std::fill_n(c, std::max(m, n), T{0});
      const Matrix<T> matrix = m == 1 ? Matrix<T>{b.data, b.stride, !b.transposed} : a;
      const int count = std::max(m, n);
      gemv(CblasRowMajor, order(matrix.transposed), matrix.transposed ? k : count,
           matrix.transposed ? count : k, 1, matrix.data, leading(matrix, count, k),
           m == 1 ? a.data : b.data, m == 1 ? a_step : b_step, beta == 0 ? 1 : beta, c, 1);
    } else {
      // The same product, transposed. Given row-major factors on a CPU with SME, OpenBLAS 0.3.30
      // ignores their strides.
      gemm(CblasColMajor, order(b.transposed), order(a.transposed), n, m, k, 1, b.data,
           leading(b, k, n), a.data, leading(a, m, k), beta, c, leading(m, n, c_stride));
    }
  };
  if constexpr (std::is_same_v<T, float>) {
    call(openblas().sgemm, openblas().sgemv, openblas().sdot);
  } else {
    call(openblas().dgemm, openblas().dgemv, openblas().ddot);
  }
}

}  // namespace

Session::Session() {
  const Library& library = openblas();
  const ForkSafeLock locked(session_mutex);
  if (open_sessions++ > 0) return;
  host_threads = library.threads();
  if (host_threads != 1) openblas().set_threads(1);
}

Session::~Session() {
  const ForkSafeLock locked(session_mutex);
  if (--open_sessions == 0 && host_threads != 1) openblas().set_threads(host_threads);
}

template <class T>
void multiply(int64_t m, int64_t n, int64_t k, Matrix<T> a, Matrix<T> b, T beta, T* c,
              int64_t c_stride) {
  if (k == 0) {
    for (int64_t i = 0; i < m; ++i) {
      T* row = c + i * c_stride;
      for (int64_t j = 0; j < n; ++j) row[j] = beta == 0 ? 0 : beta * row[j];
    }
    return;
  }
  // The OpenMP build takes its thread count from the calling thread.
  if (openblas().flavour() == OPENBLAS_OPENMP) openblas().set_threads(1);
  // Arguments are 32 bits wide, so a larger size goes in pieces and a larger stride row by row.
  const bool wide_a = a.stride > INT_MAX;
  const bool wide_b = b.stride > INT_MAX;
  const int64_t m_step = (wide_a && !a.transposed) || c_stride > INT_MAX ? 1 : INT_MAX;
  const int64_t n_step = wide_b && b.transposed ? 1 : INT_MAX;
  const int64_t k_step = (wide_a && a.transposed) || (wide_b && !b.transposed) ? 1 : INT_MAX;
  const Turn turn;
  for (int64_t i = 0; i < m; i += m_step) {
    for (int64_t j = 0; j < n; j += n_step) {
      for (int64_t p = 0; p < k; p += k_step) {
        multiply_small<T>(std::min(m_step, m - i), std::min(n_step, n - j), std::min(k_step, k - p),
                          {element(a, i, p), a.stride, a.transposed},
                          {element(b, p, j), b.stride, b.transposed}, p == 0 ? beta : 1,
                          c + i * c_stride + j, c_stride);
      }
    }
  }
}

template void multiply(int64_t, int64_t, int64_t, Matrix<float>, Matrix<float>, float, float*,
                       int64_t);
template void multiply(int64_t, int64_t, int64_t, Matrix<double>, Matrix<double>, double, double*,
                       int64_t);

int lapack(char type, const char* stem, std::span<void* const> arguments) {
  // After the status come the lengths of any strings, which are all 1. Callers remove arguments, so
  // a routine may be given more than it takes.
  using Word = uintptr_t;
  std::array<Word, 16> words;
  words.fill(1);
  int status = 0;
  *std::ranges::transform(arguments, words.begin(), [](void* address) {
     return reinterpret_cast<Word>(address);
   }).out = reinterpret_cast<Word>(&status);
  const std::string name = fmt::format("{}{}_", type, stem);
  if (openblas().flavour() == OPENBLAS_OPENMP) openblas().set_threads(1);
  const Turn turn;
  std::apply([&](auto... word) { openblas().find<void(decltype(word)...)>(name.c_str())(word...); },
             words);
  TN_REQUIRE(status >= 0, kInternal, "{} refused its argument {}", name, -status);
  return status;
}

const char* kernel_name() { return openblas().kernel_name(); }

}  // namespace tenon::cpu::blas

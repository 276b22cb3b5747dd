#include "kernels/copy.h"

#include "core/primitives/copy.h"
#include "element.h"
#include "indexer.h"
#include "launch.h"

namespace tenon::cuda {
namespace {

// Each thread moves N elements, which are neighbours on both sides.
template <class T, int N>
struct Move {
  TN_HD void operator()(int64_t index) const {
    const Offsets<2> at = indexer(index * N);
    store_vector(target + at[0], load_vector<N>(source + at[1]));
  }

  T* target;
  const T* source;
  Indexer<2> indexer;
};

// For sides whose innermost dimensions differ: a block reads a tile along the source's rows and
// writes it along the target's, so that both are coalesced.
struct Transpose {
  static constexpr int kMaxThreads = kBlockThreads;
  static constexpr int kSide = kWarp;
  // The extra word spreads a column over the banks of shared memory.
  static constexpr int kPitch = kSide + 1;

  TN_HD void operator()(const Block& block) const {
    int64_t rest = block.x;
    const int64_t row = tiles_down.peel(rest) * kSide;
    const int64_t column = tiles_across.peel(rest) * kSide;
    const Offsets<2> at = batch(rest);
    auto* tile = block.shared<uint32_t>();
    block.each([&](int thread) {
      const int c = thread % kSide;
      for (int r = thread / kSide; r < kSide; r += kMaxThreads / kSide) {
        if (row + r >= rows || column + c >= columns) break;
        tile[r * kPitch + c] = source[at[1] + (row + r) * source_step + column + c];
      }
    });
    block.each([&](int thread) {
      const int r = thread % kSide;
      for (int c = thread / kSide; c < kSide; c += kMaxThreads / kSide) {
        if (row + r >= rows || column + c >= columns) break;
        target[at[0] + (column + c) * target_step + row + r] = tile[r * kPitch + c];
      }
    });
  }

  uint32_t* target;
  const uint32_t* source;
  int64_t rows, columns;  // of the source
  int64_t target_step, source_step;
  Divider tiles_down, tiles_across;
  Indexer<2> batch;
};

// `Wide` holds every value of the source's type exactly.
template <class Wide>
struct Cast {
  TN_HD void operator()(int64_t index) const {
    const Offsets<2> at = indexer(index);
    store_as(target, to, at[0], load_as<Wide>(source, from, at[1]));
  }

  void* target;
  const void* source;
  DType to, from;
  Indexer<2> indexer;
};

template <class T, int N>
struct Fill {
  TN_HD void operator()(int64_t index) const {
    store_vector(target + indexer(index * N)[0], value);
  }

  T* target;
  Vector<T, N> value;
  Indexer<1> indexer;
};

// False if the copy is not of that kind, or its tiles would be mostly empty.
bool copy_transposed(Call& call, const View& target, const View& source, const Indexer<2>& all) {
  constexpr int64_t kShortestSide = 8;
  if (element_size(target.dtype) != 4 || all.strides[0][0] != 1) return false;
  int inner = 1;
  while (inner < all.rank && all.strides[inner][1] != 1) ++inner;
  if (inner == all.rank || all.strides[0][1] <= 1) return false;
  const int64_t rows = all.sizes[0].divisor();
  const int64_t columns = all.sizes[inner].divisor();
  if (std::min(rows, columns) < kShortestSide) return false;

  View targets = target.alias({}, {});
  View sources = source.alias({}, {});
  for (int dim = all.rank - 1; dim > 0; --dim) {
    if (dim == inner) continue;
    targets.sizes.push_back(all.sizes[dim].divisor());
    targets.strides.push_back(all.strides[dim][0]);
    sources.strides.push_back(all.strides[dim][1]);
  }
  sources.sizes = targets.sizes;
  const int64_t down = ceil_div(rows, Transpose::kSide);
  const int64_t across = ceil_div(columns, Transpose::kSide);
  launch_blocks(call, {down * across * targets.numel()}, Transpose::kMaxThreads,
                sizeof(uint32_t) * Transpose::kSide * Transpose::kPitch,
                Transpose{target.data<uint32_t>(), source.data<uint32_t>(), rows, columns,
                          all.strides[inner][0], all.strides[0][1], Divider(down), Divider(across),
                          Indexer<2>(targets.sizes, {&targets, &sources})});
  return true;
}

void copy_kernel(const prim::Copy& copy, Call& call) {
  const View source = call.input(0);
  copy_elements(
      call, copy.follow_source ? call.output_like(0, source) : call.output(0, copy.layout), source);
}

void fill_kernel(const prim::Fill& fill, Call& call) {
  fill_elements(call, call.output(0), fill.value);
}

const Register<copy_kernel> kCopy;
const Register<fill_kernel> kFill;

}  // namespace

void copy_elements(Call& call, const View& target, const View& source) {
  if (target.numel() == 0) return;
  const Indexer<2> indexer(target.sizes, {&target, &source});
  if (target.dtype != source.dtype) {
    const auto cast = [&]<class Wide>(Wide) {
      launch(call, indexer.count,
             Cast<Wide>{target.address, source.address, target.dtype, source.dtype, indexer});
    };
    if (!is_floating(source.dtype)) return cast(int64_t{});
    return source.dtype == DType::kFloat64 ? cast(double{}) : cast(float{});
  }
  if (copy_transposed(call, target, source, indexer)) return;
  visit_bits(target.dtype, [&]<class T>(T) {
    constexpr int kWidth = Vector<T>::kSize;
    T* to = target.data<T>();
    const T* from = source.data<T>();
    if (indexer.has_vectors(0, to, kWidth) && indexer.has_vectors(1, from, kWidth)) {
      launch(call, indexer.count / kWidth, Move<T, kWidth>{to, from, indexer});
    } else {
      launch(call, indexer.count, Move<T, 1>{to, from, indexer});
    }
  });
}

void fill_elements(Call& call, const View& target, Scalar value) {
  if (target.numel() == 0) return;
  alignas(8) std::byte element[8] = {};
  if (value.integral) {
    store_as(element, target.dtype, 0, value.integer);
  } else {
    store_as(element, target.dtype, 0, value.real);
  }
  const Indexer<1> indexer(target.sizes, {&target});
  visit_bits(target.dtype, [&]<class T>(T bits) {
    constexpr int kWidth = Vector<T>::kSize;
    memcpy(&bits, element, sizeof bits);
    T* to = target.data<T>();
    if (indexer.has_vectors(0, to, kWidth)) {
      Vector<T> values;
      std::fill_n(values.items, kWidth, bits);
      launch(call, indexer.count / kWidth, Fill<T, kWidth>{to, values, indexer});
    } else {
      launch(call, indexer.count, Fill<T, 1>{to, {{bits}}, indexer});
    }
  });
}

View with_layout(Call& call, const View& x, Layout layout) {
  if (!x || x.has_layout(layout)) return x;
  View result = call.scratch(x.sizes, x.dtype, layout);
  copy_elements(call, result, x);
  return result;
}

View with_dtype(Call& call, const View& x, DType dtype) {
  if (!x || x.dtype == dtype) return x;
  View result = call.scratch(x.sizes, dtype, x.nearest_layout());
  copy_elements(call, result, x);
  return result;
}

}  // namespace tenon::cuda

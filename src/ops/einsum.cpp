#include "ops/einsum.h"

#include <algorithm>
#include <array>

#include "ops/matmul.h"
#include "ops/reduce.h"
#include "ops/view.h"

namespace tenon::ops {
namespace {

// A dimension's label is its letter. One under an ellipsis has its distance from the ellipsis's
// end.
constexpr int kLabelCount = 128;

std::string einsum_labels(std::string_view term, int64_t under_ellipsis) {
  std::string labels;
  const size_t ellipsis = term.find("...");
  for (size_t at = 0; at < term.size(); ++at) {
    if (at == ellipsis) {
      for (int64_t label = under_ellipsis; label > 0; --label) labels += static_cast<char>(label);
      at += 2;
    } else {
      const int letter = term[at] | ('a' - 'A');
      TN_REQUIRE(letter >= 'a' && letter <= 'z', kInvalidArgument,
                 "expected letters and at most one ellipsis in '{}'", term);
      labels += term[at];
    }
  }
  return labels;
}

struct Labelled {
  bool has(char label) const { return labels.find(label) != labels.npos; }
  int dim_of(char label) const { return static_cast<int>(labels.find(label)); }

  Dims sizes_of(const std::string& some) const {
    Dims sizes;
    for (const char label : some) sizes.push_back(tensor.size(dim_of(label)));
    return sizes;
  }

  Tensor ordered(const std::string& order) const {
    Dims dims;
    for (const char label : order) dims.push_back(dim_of(label));
    return permute(tensor, dims);
  }

  // Spreads each of `some` whose size is 1 to its size in `other`.
  void broadcast_with(const Labelled& other, const std::string& some) {
    Dims sizes = tensor.sizes();
    for (const char label : some) {
      int64_t& size = sizes[dim_of(label)];
      const int64_t wanted = other.tensor.size(other.dim_of(label));
      TN_REQUIRE(size == 1 || wanted == 1 || sizes_agree(size, wanted), kShape,
                 "a dimension that is summed over has the sizes {} and {}", size, wanted);
      if (size == 1) size = wanted;
    }
    if (sizes != tensor.sizes()) tensor = expand(tensor, sizes);
  }

  // As (batch..., rows, columns).
  Tensor matrices(const std::string& batch, const std::string& rows,
                  const std::string& columns) const {
    Dims sizes = sizes_of(batch);
    sizes.append(Dims{size_product(sizes_of(rows)), size_product(sizes_of(columns))});
    return reshape(ordered(batch + rows + columns), sizes);
  }

  void take_diagonals() {
    for (int second = 0; second < std::ssize(labels); ++second) {
      const char label = labels[second];
      const int first = dim_of(label);
      if (first == second) continue;
      const int64_t size = tensor.size(first);
      TN_REQUIRE(sizes_agree(size, tensor.size(second)), kShape,
                 "the label {} has two sizes in shape {}", label, tensor.shape_text());
      const Tensor square = flatten(movedim(movedim(tensor, second, -1), first, -1), -2, -1);
      tensor = slice(square, -1, 0, INT64_MAX, known(size) ? size + 1 : 1);
      labels.erase(second, 1).erase(first, 1) += label;
      second = 0;
    }
  }

  template <class Keeps>
  void sum_unless(const Keeps& keeps) {
    Dims dims;
    for (const char label : labels) {
      if (!keeps(label)) dims.push_back(dim_of(label));
    }
    if (!dims.empty()) tensor = sum(tensor, dims);
    std::erase_if(labels, [&](char label) { return !keeps(label); });
  }

  Tensor tensor;
  std::string labels;
};

// `uses` counts each label's places in the later operands and the result.
Labelled contract(Labelled a, Labelled b, const std::array<int, kLabelCount>& uses) {
  a.sum_unless([&](char label) { return uses[label] > 0 || b.has(label); });
  b.sum_unless([&](char label) { return uses[label] > 0 || a.has(label); });
  std::string batch;
  std::string inner;
  std::string rows;
  std::string columns;
  for (const char label : a.labels)
    (!b.has(label) ? rows : uses[label] > 0 ? batch : inner) += label;
  for (const char label : b.labels) {
    if (!a.has(label)) columns += label;
  }
  a.broadcast_with(b, inner);
  b.broadcast_with(a, inner);
  const Tensor product = matmul(a.matrices(batch, rows, inner), b.matrices(batch, inner, columns));
  Dims sizes(std::span(product.sizes()).first(batch.size()));
  sizes.append(a.sizes_of(rows));
  sizes.append(b.sizes_of(columns));
  return {reshape(product, sizes), batch + rows + columns};
}

}  // namespace

Tensor einsum(std::string_view equation, Inputs operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  std::string_view rest = std::string_view(text).substr(0, arrow);
  TN_REQUIRE(std::ranges::count(rest, ',') + 1 == operands.size(), kInvalidArgument,
             "'{}' does not have {} operands", equation, operands.size());
  std::vector<Labelled> terms;
  std::array<int, kLabelCount> uses{};
  int64_t widest = 0;
  for (const Tensor& x : operands) {
    const std::string_view term = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(term.size() + 1, rest.size()));
    const int64_t unnamed = x.rank() - std::ssize(einsum_labels(term, 0));
    terms.push_back({x, einsum_labels(term, unnamed)});
    TN_REQUIRE(std::ssize(terms.back().labels) == x.rank(), kShape, "'{}' does not fit shape {}",
               term, x.shape_text());
    widest = std::max(widest, unnamed);
    for (const char label : terms.back().labels) ++uses[label];
  }
  std::string wanted = einsum_labels(arrow == text.npos ? "..." : text.substr(arrow + 2), widest);
  for (int label = 'A'; arrow == text.npos && label <= 'z'; ++label) {
    if (uses[label] == 1) wanted += static_cast<char>(label);
  }
  for (const char label : wanted) {
    TN_REQUIRE(uses[label] > 0 && std::ranges::count(wanted, label) == 1, kInvalidArgument,
               "the result of '{}' has a label that is new or repeated", equation);
    ++uses[label];
  }
  Labelled result;
  for (Labelled& term : terms) {
    for (const char label : term.labels) --uses[label];
    term.take_diagonals();
    result = result.tensor ? contract(result, term, uses) : term;
  }
  result.sum_unless([&](char label) { return uses[label] > 0; });
  return result.ordered(wanted);
}

}  // namespace tenon::ops

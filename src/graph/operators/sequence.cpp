// A graph's operators on sequences, and on values that may be absent.

#include "graph/operator.h"
#include "ops/checks.h"
#include "ops/concat.h"
#include "ops/copy.h"
#include "ops/view.h"

namespace tenon::graph {
namespace {

using Args = const Operands&;

std::span<const Value> items_of(Args a) {
  const Value& given = a.value(0);
  if (given.tensor && !given.tensor.has_rank()) throw UnknownRank();
  TN_REQUIRE(given.sequence, kInvalidArgument, "expected a sequence, got a tensor of shape {}",
             given.tensor.shape_text());
  return given.sequence.items();
}

Value item_from(Args a, int input) {
  TN_REQUIRE(a.value(input).tensor, kInvalidArgument, "a sequence may not hold another");
  return a.value(input);
}

Value sequence_of(Values items) { return {.sequence = Sequence(std::move(items))}; }

// `last` is the highest place that the operator can name.
int64_t place_in(Args a, int64_t count, int64_t last) {
  const int64_t given = a.integer("index", last);
  TN_REQUIRE(given >= -count && given <= last && last >= 0, kOutOfRange,
             "index {} is out of range for a sequence of {}", given, count);
  return given < 0 ? given + count : given;
}

Value sequence_step(Args a) {
  Values items;
  for (int i = 0; i < a.size(); ++i) items.push_back(item_from(a, i));
  return sequence_of(std::move(items));
}

// Without sizes each piece is one entry, and loses the dimension. One size is that of every piece.
Value split_to_sequence_step(Args a) {
  const Tensor x = item_from(a, 0).tensor;
  const int64_t dim = a.integer("dim");
  const std::vector<int64_t> sizes = a.integers("sizes");
  ops::known_size(x, dim);
  if (!std::ranges::all_of(sizes, known)) throw UnknownRank();
  const Tensors pieces = !a.has("sizes")                     ? ops::unbind(x, dim)
                         : sizes.size() == 1 && sizes[0] > 0 ? ops::split(x, sizes[0], dim)
                                                             : ops::split_with_sizes(x, sizes, dim);
  Values items;
  for (const Tensor& piece : pieces) items.push_back({piece, a.value(0).on_host});
  return sequence_of(std::move(items));
}

Value sequence_at_step(Args a) {
  const std::span<const Value> items = items_of(a);
  return items[place_in(a, std::ssize(items), std::ssize(items) - 1)];
}

Value sequence_insert_step(Args a) {
  const std::span<const Value> items = items_of(a);
  const int64_t place = place_in(a, std::ssize(items), std::ssize(items));
  if (place == std::ssize(items))
    return {.sequence = a.value(0).sequence.appended(item_from(a, 1))};
  Values longer(items.begin(), items.end());
  longer.insert(longer.begin() + place, item_from(a, 1));
  return sequence_of(std::move(longer));
}

Value sequence_erase_step(Args a) {
  Values items(items_of(a).begin(), items_of(a).end());
  items.erase(items.begin() + place_in(a, std::ssize(items), std::ssize(items) - 1));
  return sequence_of(std::move(items));
}

Value sequence_length_step(Args a) {
  const bool is_open = a.value(0).tensor && !a.value(0).tensor.has_rank();
  return {is_open
              ? Tensor::meta({{}, DType::kInt64}, default_device())
              : ops::full({}, int64_t{std::ssize(items_of(a))}, DType::kInt64, default_device()),
          true};
}

Value sequence_join_step(Args a) {
  const Step no_step;
  const Operands items(a.setting, no_step, items_of(a), {});
  return {(a.flag("stack") ? ops::stack : ops::cat)(items.all(), a.integer("dim")),
          items.on_host()};
}

Value is_present_step(Args a) {
  const bool is_present = a.size() > 0 && a.value(0);
  if (is_present && a.value(0).may_be_absent)
    return {Tensor::meta({{}, DType::kBool}, default_device()), true};
  return {ops::full({}, is_present ? 1 : 0, DType::kBool, default_device()), true};
}

constexpr Operator of_sequence(std::string_view name, Operator::Count inputs,
                               std::string_view attributes, Value (*function)(Args)) {
  return {name, inputs, attributes, nullptr, Operator::Role::kSequence, nullptr, function};
}

constexpr Operator kSequenceOperators[] = {
    of_sequence("sequence", {0, Operator::kMany}, "", sequence_step),
    of_sequence("split_to_sequence", {1, 1}, "dim:int sizes:ints?", split_to_sequence_step),
    of_sequence("sequence_at", {1, 1}, "index:int", sequence_at_step),
    of_sequence("sequence_insert", {2, 2}, "index:int?", sequence_insert_step),
    of_sequence("sequence_erase", {1, 1}, "index:int?", sequence_erase_step),
    of_sequence("sequence_length", {1, 1}, "", sequence_length_step),
    of_sequence("sequence_join", {1, 1}, "dim:int stack:bool?", sequence_join_step),
    of_sequence("is_present", {0, 1}, "", is_present_step),
};

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace tenon::graph

// Sequences and optionals. A sequence whose items are known here leaves no step, so that the model
// stays one program.

#include "constants.h"
#include "operators.h"

namespace tenon_onnx {
namespace {

using References = std::vector<std::string>;

// Each insertion copies the list, so a longer one is left to the run.
constexpr size_t kMostKnownItems = 64;

void give_items(Translation& n, References items) {
  for (const std::string& item : items)
    n.setting.builder.count_text(sizeof(References::value_type) + item.size());
  n.outputs = {{.items = std::make_shared<References>(std::move(items))}};
}

void give_sequence(Translation& n, Step step, const References& inputs, Attributes attributes) {
  n.give(step, inputs, std::move(attributes));
  n.outputs[0].is_sequence = true;
}

void sequence_construct(Translation& n, Step /*step*/) {
  n.find("dtype");
  give_items(n, n.all_inputs());
}

void split_to_sequence(Translation& n, Step /*step*/) {
  const bool keeps_dim = n.flag("keepdims", true);
  const Cut cut{n.integer("axis", 0), n.has_input(1) ? n.operand(1) : keeps_dim ? Json(1) : Json()};
  n.setting.builder.count_text(cut.sizes.text.size());
  n.outputs = {{n.input(0), {}, std::make_shared<Cut>(cut)}};
}

void sequence_at(Translation& n, Step step) {
  const Value& sequence = n.value(0);
  if (sequence.cut) {
    const auto& [dim, sizes] = *sequence.cut;
    return n.give(sizes.text.empty() ? "select" : "piece", {sequence.reference},
                  {{"dim", dim}, {"sizes", sizes}, {"index", n.operand(1)}});
  }
  if (const Constant* fixed = n.constant(1); fixed && fixed->count == 1 && sequence.items) {
    const int64_t count = std::ssize(*sequence.items);
    if (const int64_t index = integers_of(*fixed)[0]; index >= -count && index < count) {
      n.outputs = {{(*sequence.items)[index < 0 ? index + count : index]}};
      return;
    }
  }
  n.give(step, {n.any_reference(sequence)}, {{"index", n.operand(1)}});
}

void sequence_insert(Translation& n, Step step) {
  const Value& sequence = n.value(0);
  if (!sequence.items || n.has_input(2) || sequence.items->size() >= kMostKnownItems)
    return give_sequence(n, step, {n.any_reference(sequence), n.input(1)},
                         {{"index", n.operand(2)}});
  References items = *sequence.items;
  items.push_back(n.input(1));
  give_items(n, std::move(items));
}

void sequence_erase(Translation& n, Step step) {
  give_sequence(n, step, {n.any_reference(n.value(0))}, {{"index", n.operand(1)}});
}

void sequence_length(Translation& n, Step step) {
  if (!n.value(0).items) return n.give(step, {n.any_reference(n.value(0))});
  n.outputs = {{{}, constant_of(std::vector<int64_t>{std::ssize(*n.value(0).items)}, true)}};
}

void concat_from_sequence(Translation& n, Step step) {
  const Value& sequence = n.value(0);
  const bool stacks = n.flag("new_axis");
  const int64_t dim = n.integer("axis");
  if (!sequence.items)
    return n.give(step, {n.any_reference(sequence)}, {{"dim", dim}, {"stack", stacks}});
  // A loop's first turn may hold one of nothing, in a branch that is not taken.
  if (sequence.items->empty() && !n.setting.condition.empty()) {
    n.outputs = {{{}, constant_of(std::vector<double>(), false)}};
  } else {
    n.give(stacks ? "stack" : "cat", *sequence.items, {{"dim", dim}});
  }
}

// An optional is its element, or absent.
void optional(Translation& n, Step /*step*/) {
  n.find("type");
  n.outputs = {n.has_input(0) ? n.value(0) : Value()};
}

void has_element(Translation& n, Step step) {
  n.give(step, {n.has_input(0) ? n.any_reference(n.value(0)) : ""});
}

// One that is known to be empty may stand in a branch that is not taken.
void get_element(Translation& n, Step step) {
  n.outputs = {n.has_input(0) ? n.value(0) : Value{n.step(step, {"", ""})}};
}

constexpr Operator kSequenceOperators[] = {
    {"ConcatFromSequence", "sequence_join", concat_from_sequence},
    {"Optional", nullptr, optional},
    {"OptionalGetElement", "either", get_element},
    {"OptionalHasElement", "is_present", has_element},
    {"SequenceAt", "sequence_at", sequence_at},
    {"SequenceConstruct", nullptr, sequence_construct},
    {"SequenceEmpty", nullptr, sequence_construct},
    {"SequenceErase", "sequence_erase", sequence_erase},
    {"SequenceInsert", "sequence_insert", sequence_insert},
    {"SequenceLength", "sequence_length", sequence_length},
    {"SplitToSequence", nullptr, split_to_sequence},
};

}  // namespace

std::span<const Operator> sequence_operators() { return kSequenceOperators; }

}  // namespace tenon_onnx

// A reader of Python's pickles that runs nothing: a call becomes a record of what would be called.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "io/source.h"

namespace tenon::io::pickle {

inline constexpr int64_t kMaxOpcodes = 16'000'000;

// Where the pickle at `offset` ends. It builds nothing, so too many opcodes cost no memory.
int64_t end_of(const Source& source, int64_t offset);

enum class Type : uint8_t {
  kNone,
  kBool,        // `integer`
  kInteger,     // `integer`
  kBigInteger,  // `text`: the bytes of a number that passes 64 bits
  kFloat,       // `real`
  kString,      // `text`, which is not checked to be UTF-8
  kBytes,       // `text`
  kList,        // `items`; also a tuple or a set
  kDict,        // `items`: keys and values in turn
  kGlobal,      // `text` is the module, and `callable->text` the name
  kObject,      // `callable(*arguments)`, given `state` and `items`
  kPersistent,  // `arguments`: the id of something that is stored outside the pickle
};

// Values may be shared, and may form cycles. Their text points into the pickle.
struct Value {
  // Whether it is the global, or a call of the global, with that module and name.
  bool is_global(std::string_view module, std::string_view name) const noexcept {
    return type == Type::kGlobal && text == module && callable->text == name;
  }
  bool is_call(std::string_view module, std::string_view name) const noexcept {
    return type == Type::kObject && callable->is_global(module, name);
  }
  // Item i of a list, and the value itself if it has that type. Anything else is a kFormat error.
  const Value& at(size_t i) const;
  const Value& as(Type expected) const;

  Type type = Type::kNone;
  // An object's items are keys and values in turn.
  bool keyed = false;
  // It is a kPersistent value, or one of its parts led to one when that part was added.
  bool holds_persistent = false;
  union {
    int64_t integer = 0;
    double real;
  };
  std::string_view text;
  const Value* callable = nullptr;
  const Value* arguments = nullptr;
  const Value* state = nullptr;
  std::vector<const Value*> items;
};

// Reads pickles of protocols 1 to 5 that follow each other, and owns their values. `end_of` must
// have passed each.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes) {}

  const Value& next();
  const std::deque<Value>& values() const noexcept { return values_; }

 private:
  void run(uint8_t opcode);
  std::string_view take(uint64_t count);
  uint64_t take_number(size_t width);
  std::string_view take_line();

  Value& create(Type type);
  Value& push(Type type);
  void push_text(Type type, size_t length_width);
  void push_binary_integer(std::string_view bytes);
  void push_decimal_integer(std::string_view line);
  void push_global(std::string_view module, std::string_view name);
  void push_object(const Value& callable, const Value& arguments);
  Value& top();
  Value& pop();
  std::vector<const Value*> pop_items(size_t count);
  std::vector<const Value*> pop_marked();
  void extend(const std::vector<const Value*>& items, bool keyed);
  void remember(uint64_t index);
  void recall(uint64_t index);

  std::string_view bytes_;
  size_t position_ = 0;
  std::deque<Value> values_;
  std::vector<Value*> stack_;
  std::vector<size_t> marks_;
  std::vector<Value*> memo_;
};

}  // namespace tenon::io::pickle

#include "io/pickle.h"

#include <algorithm>
#include <charconv>
#include <span>

namespace tenon::io::pickle {
namespace {

// The names are those of Python's pickletools.
enum Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kPop = '0',
  kPopMark = '1',
  kDup = '2',
  kBinBytes = 'B',
  kShortBinBytes = 'C',
  kBinFloat = 'G',
  kInt = 'I',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kLong = 'L',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinString = 'T',
  kShortBinString = 'U',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kObj = 'o',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kNewObj = 0x81,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kLong4 = 0x8b,
  kShortBinUnicode = 0x8c,
  kBinUnicode8 = 0x8d,
  kBinBytes8 = 0x8e,
  kEmptySet = 0x8f,
  kAddItems = 0x90,
  kFrozenSet = 0x91,
  kNewObjEx = 0x92,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
  kByteArray8 = 0x96,
};

void require_sound(bool sound, const char* fault) {
  TN_REQUIRE(sound, kFormat, "the pickle is damaged: {}", fault);
}

// What follows an opcode: `width` bytes, which may count more bytes, or else lines of text.
struct Operand {
  int width = 0;
  bool is_count = false;
  int lines = 0;
};

Operand operand_of(uint8_t opcode) {
  switch (opcode) {
    case kProto:
    case kBinInt1:
    case kBinPut:
    case kBinGet: return {1};
    case kBinInt2: return {2};
    case kBinInt:
    case kLongBinPut:
    case kLongBinGet: return {4};
    case kFrame:
    case kBinFloat: return {8};
    case kLong1:
    case kShortBinString:
    case kShortBinUnicode:
    case kShortBinBytes: return {1, true};
    case kLong4:
    case kBinString:
    case kBinUnicode:
    case kBinBytes: return {4, true};
    case kBinUnicode8:
    case kBinBytes8:
    case kByteArray8: return {8, true};
    case kInt:
    case kLong: return {0, false, 1};
    case kGlobal: return {0, false, 2};
    default: return {};
  }
}

void require_whole(bool whole) {
  TN_REQUIRE(whole, kFormat, "the file is truncated inside its pickle");
}

void add_items(Value& holder, std::span<const Value* const> items) {
  holder.items.insert(holder.items.end(), items.begin(), items.end());
  holder.holds_persistent |= std::ranges::any_of(items, &Value::holds_persistent);
}

// Goes through a file, of which it holds only a part.
class Cursor {
 public:
  Cursor(const Source& source, int64_t offset) noexcept : position(offset), source_(source) {}

  uint64_t take_number(int width) {
    uint64_t number = 0;
    for (int i = 0; i < width; ++i) number |= uint64_t{take_byte()} << 8 * i;
    return number;
  }
  uint8_t take_byte() {
    if (position >= window_end_) {
      const std::string_view window = source_.view(position, 1 << 16, spare_);
      require_whole(!window.empty());
      window_end_ = position + std::ssize(window);
      after_window_ = window.data() + window.size();
    }
    return after_window_[position++ - window_end_];
  }
  void skip(uint64_t count) {
    require_whole(count <= static_cast<uint64_t>(source_.size() - position));
    position += static_cast<int64_t>(count);
  }

  int64_t position;

 private:
  const Source& source_;
  std::string spare_;
  int64_t window_end_ = 0;
  const char* after_window_ = nullptr;
};

}  // namespace

int64_t end_of(const Source& source, int64_t offset) {
  Cursor cursor(source, offset);
  for (int64_t count = 0; count < kMaxOpcodes; ++count) {
    const uint8_t opcode = cursor.take_byte();
    if (opcode == kStop) return cursor.position;
    const Operand operand = operand_of(opcode);
    const uint64_t number = cursor.take_number(operand.width);
    if (operand.is_count) cursor.skip(number);
    for (int lines = operand.lines; lines > 0;) lines -= cursor.take_byte() == '\n';
  }
  fail(Code::kLimit, "the pickle has more than {} opcodes", kMaxOpcodes);
}

const Value& Value::at(size_t i) const {
  require_sound(i < as(Type::kList).items.size(), "a tuple is too short");
  return *items[i];
}

const Value& Value::as(Type expected) const {
  require_sound(type == expected, "a value has the wrong type");
  return *this;
}

const Value& Reader::next() {
  stack_.clear();
  marks_.clear();
  memo_.clear();
  for (auto opcode = take_number(1); opcode != kStop; opcode = take_number(1)) run(opcode);
  return pop();
}

void Reader::run(uint8_t opcode) {
  switch (opcode) {
    case kProto: take(1); return;
    case kFrame: take(8); return;
    case kMark: return marks_.push_back(stack_.size());
    case kPop: pop(); return;
    case kPopMark: pop_marked(); return;
    case kDup: return stack_.push_back(&top());

    case kNone: push(Type::kNone); return;
    case kNewTrue:
    case kNewFalse: push(Type::kBool).integer = opcode == kNewTrue; return;
    case kBinInt1:
    case kBinInt2:
      push(Type::kInteger).integer = static_cast<int64_t>(take_number(opcode == kBinInt1 ? 1 : 2));
      return;
    case kBinInt: return push_binary_integer(take(4));
    case kLong1: return push_binary_integer(take(take_number(1)));
    case kLong4: return push_binary_integer(take(take_number(4)));
    case kInt:
    case kLong: return push_decimal_integer(take_line());
    case kBinFloat:
      push(Type::kFloat).real = std::bit_cast<double>(__builtin_bswap64(take_number(8)));
      return;

    case kShortBinString:
    case kShortBinUnicode: return push_text(Type::kString, 1);
    case kBinString:
    case kBinUnicode: return push_text(Type::kString, 4);
    case kBinUnicode8: return push_text(Type::kString, 8);
    case kShortBinBytes: return push_text(Type::kBytes, 1);
    case kBinBytes: return push_text(Type::kBytes, 4);
    case kBinBytes8:
    case kByteArray8: return push_text(Type::kBytes, 8);

    case kEmptyTuple:
    case kEmptyList:
    case kEmptySet: push(Type::kList); return;
    case kEmptyDict: push(Type::kDict); return;
    case kTuple1:
    case kTuple2:
    case kTuple3:
    case kTuple:
    case kFrozenSet: {
      const auto items =
          opcode == kTuple || opcode == kFrozenSet ? pop_marked() : pop_items(opcode - kTuple1 + 1);
      add_items(push(Type::kList), items);
      return;
    }
    case kAppend: return extend(pop_items(1), false);
    case kAppends:
    case kAddItems: return extend(pop_marked(), false);
    case kSetItem: return extend(pop_items(2), true);
    case kSetItems: return extend(pop_marked(), true);

    case kBinPut: return remember(take_number(1));
    case kLongBinPut: return remember(take_number(4));
    case kMemoize: return remember(memo_.size());
    case kBinGet: return recall(take_number(1));
    case kLongBinGet: return recall(take_number(4));

    case kGlobal: {
      const std::string_view module = take_line();
      return push_global(module, take_line());
    }
    case kStackGlobal: {
      const auto names = pop_items(2);
      return push_global(names[0]->as(Type::kString).text, names[1]->as(Type::kString).text);
    }
    case kReduce:
    case kNewObj:
    case kNewObjEx: {
      const auto call = pop_items(opcode == kNewObjEx ? 3 : 2);
      return push_object(*call[0], *call[1]);
    }
    case kObj: {
      const auto call = pop_marked();
      require_sound(!call.empty(), "an object has no class");
      Value& arguments = create(Type::kList);
      add_items(arguments, std::span(call).subspan(1));
      return push_object(*call[0], arguments);
    }
    case kBuild: {
      const Value& state = pop();
      top().state = &state;
      top().holds_persistent |= state.holds_persistent;
      return;
    }
    case kBinPersId: {
      const Value& id = pop();
      push(Type::kPersistent).arguments = &id;
      top().holds_persistent = true;
      return;
    }
    default:
      fail(Code::kFormat, "the pickle is damaged: byte {} holds the unsupported opcode {:#04x}",
           position_ - 1, opcode);
  }
}

std::string_view Reader::take(uint64_t count) {
  require_whole(count <= bytes_.size() - position_);
  return bytes_.substr(std::exchange(position_, position_ + count), count);
}

uint64_t Reader::take_number(size_t width) { return number_from<uint64_t>(take(width)); }

std::string_view Reader::take_line() {
  const std::string_view line = take(bytes_.substr(position_).find('\n'));
  take(1);
  return line;
}

Value& Reader::create(Type type) {
  values_.emplace_back().type = type;
  return values_.back();
}

Value& Reader::push(Type type) { return *stack_.emplace_back(&create(type)); }

void Reader::push_text(Type type, size_t length_width) {
  push(type).text = take(take_number(length_width));
}

void Reader::push_binary_integer(std::string_view bytes) {
  if (bytes.size() > sizeof(int64_t)) {
    push(Type::kBigInteger).text = bytes;
    return;
  }
  const size_t unused_bits = (64 - 8 * bytes.size()) % 64;
  push(Type::kInteger).integer =
      static_cast<int64_t>(number_from<uint64_t>(bytes) << unused_bits) >> unused_bits;
}

void Reader::push_decimal_integer(std::string_view line) {
  Value& value = push(line == "00" || line == "01" ? Type::kBool : Type::kInteger);
  const std::errc error = std::from_chars(line.data(), line.data() + line.size(), value.integer).ec;
  require_sound(error != std::errc::invalid_argument, "an integer has no digits");
  if (error == std::errc::result_out_of_range) value.type = Type::kBigInteger;
}

void Reader::push_global(std::string_view module, std::string_view name) {
  Value& name_value = create(Type::kString);
  name_value.text = name;
  Value& global = push(Type::kGlobal);
  global.text = module;
  global.callable = &name_value;
}

void Reader::push_object(const Value& callable, const Value& arguments) {
  Value& object = push(Type::kObject);
  object.callable = &callable;
  object.arguments = &arguments.as(Type::kList);
  object.holds_persistent = arguments.holds_persistent;
}

Value& Reader::top() {
  require_sound(stack_.size() > (marks_.empty() ? 0 : marks_.back()), "an operand is missing");
  return *stack_.back();
}

Value& Reader::pop() {
  Value& value = top();
  stack_.pop_back();
  return value;
}

std::vector<const Value*> Reader::pop_items(size_t count) {
  std::vector<const Value*> items(count);
  while (count > 0) items[--count] = &pop();
  return items;
}

std::vector<const Value*> Reader::pop_marked() {
  require_sound(!marks_.empty(), "a mark is missing");
  auto items = pop_items(stack_.size() - marks_.back());
  marks_.pop_back();
  return items;
}

void Reader::extend(const std::vector<const Value*>& items, bool keyed) {
  Value& target = top();
  const bool open_object =
      target.type == Type::kObject && (target.items.empty() || target.keyed == keyed);
  require_sound(open_object || target.type == (keyed ? Type::kDict : Type::kList),
                "items are added to a value that takes none");
  require_sound(!keyed || items.size() % 2 == 0, "a key has no value");
  target.keyed = keyed;
  add_items(target, items);
}

void Reader::remember(uint64_t index) {
  // Picklers count up, so a larger index would only be a way to waste memory.
  require_sound(index <= values_.size(), "a memo index is out of range");
  if (index >= memo_.size()) memo_.resize(index + 1);
  memo_[index] = &top();
}

void Reader::recall(uint64_t index) {
  require_sound(index < memo_.size() && memo_[index],
                "it refers to a value that it has not defined");
  stack_.push_back(memo_[index]);
}

}  // namespace tenon::io::pickle

// A model past the limits in docs/reference/onnx.md is refused, within a cap on memory that is far
// below what it asks for. The models are written here, by the field numbers of onnx.proto.
#include <string.h>

#include "fixtures.h"
#include "memory_cap.h"
#include "module_helpers.h"

typedef struct {
  const char* data;
  size_t size;
} wire;

#define RAW(literal) ((wire){literal, sizeof(literal) - 1})
#define JOIN(...) concatenated(ARRAY(const wire, __VA_ARGS__))
#define FIELD(number, ...) field(number, JOIN(__VA_ARGS__))

static wire concatenated(const wire* parts, size_t count) {
  size_t size = 0;
  for (size_t i = 0; i < count; ++i) size += parts[i].size;
  char* data = scratch(size + 1, 1);
  for (size_t i = 0, at = 0; i < count; at += parts[i++].size)
    memcpy(data + at, parts[i].data, parts[i].size);
  return (wire){data, size};
}

static wire times(size_t count, wire part) {
  const size_t size = count * part.size;
  char* data = memcpy(scratch(size, 1), part.data, part.size);
  for (size_t done = part.size; done < size; done *= 2)
    memcpy(data + done, data, done < size - done ? done : size - done);
  return (wire){data, size};
}

static wire varint(size_t number) {
  char* data = scratch(10, 1);
  size_t size = 0;
  for (; number > 0x7f; number >>= 7) data[size++] = (char)(number | 0x80);
  data[size] = (char)number;
  return (wire){data, size + 1};
}

static wire field(size_t number, wire content) {
  return JOIN(varint(number << 3 | 2), varint(content.size), content);
}

static wire text(size_t number, const char* content) {
  return field(number, (wire){content, strlen(content)});
}

static wire integer(size_t number, size_t value) {
  return JOIN(varint(number << 3), varint(value));
}

// The fields of a node that gives y from x.
static wire node_of(const char* op) { return JOIN(text(1, "x"), text(2, "y"), text(4, op)); }

// The fields of a graph from x to y, both float32, around `content`.
static wire graph_of(wire content) {
  const wire type = FIELD(2, FIELD(1, integer(1, 1)));
  return JOIN(content, FIELD(11, text(1, "x"), type), FIELD(12, text(1, "y"), type));
}

static wire model_of(wire content) {
  return JOIN(integer(1, 8), FIELD(8, integer(2, 18)), field(7, graph_of(content)));
}

static wire function_of(const char* name, wire nodes) {
  return FIELD(25, text(1, name), text(4, "x"), text(5, "y"), nodes);
}

// A model that runs these nodes of a function 4096 times.
static wire multiplied(wire nodes) {
  return JOIN(model_of(times(64, field(1, node_of("Outer")))),
              function_of("Outer", times(64, field(7, node_of("Inner")))),
              function_of("Inner", JOIN(nodes, field(7, node_of("Identity")))));
}

#define REFUSED(model, code, part) \
  FAILS(tn_onnx_open_from_memory((model).data, (model).size, NULL, OUT), TN_ERROR_##code, part)

static void a_long_file_is_not_read(void) {
  write_file(temp_path("huge.onnx"), "\x08", 1);
  assert_true(resize_file(temp_path("huge.onnx"), (int64_t)1 << 31));
  cap_memory(4 * MB);
  FAILS(tn_onnx_open(temp_path("huge.onnx"), NULL, OUT), TN_ERROR_LIMIT, "external data");
}

static void messages_and_fields_are_counted_before_they_are_parsed(void) {
  if (SANITIZED) skip();
  const wire nodes = model_of(times(2 * MILLION, text(1, "")));
  // The schema that Tenon is built with may not know a function's defaults.
  const wire defaults = function_of("F", times(2 * MILLION, text(11, "")));
  const wire unknown = times(8 * MILLION + 1, integer(15, 0));
  const wire packed = field(7, field(5, field(1, times(8 * MILLION, RAW("\1")))));
  cap_memory(4 * MB);
  REFUSED(nodes, LIMIT, "more than 2000000 nodes, attributes, tensors and other messages");
  REFUSED(defaults, LIMIT, "more than 2000000 nodes");
  REFUSED(unknown, LIMIT, "more than 8000000 fields");
  REFUSED(packed, LIMIT, "more than 8000000 fields");
}

static void messages_cannot_hide_from_the_count(void) {
  const wire attributes = times(MILLION / 4, text(5, ""));
  const wire grouped = JOIN(RAW("\x7b"), attributes, RAW("\x7c"));
  // A node that claims to be longer than its graph, and so takes in the model's next fields.
  const wire overlong = JOIN(FIELD(7, RAW("\x0a"), varint(attributes.size)), attributes);
  cap_memory(4 * MB);
  REFUSED(grouped, FORMAT, "not an ONNX model");
  REFUSED(overlong, FORMAT, "not an ONNX model");
}

static void nesting_and_rank_are_bounded(void) {
  wire branches = RAW("");
  for (int depth = 0; depth < 34; ++depth) branches = field(1, field(5, field(6, branches)));
  const wire deep = model_of(branches);
  const wire high = model_of(FIELD(5, times(17, integer(1, 1)), integer(2, 1)));
  cap_memory(4 * MB);
  REFUSED(deep, LIMIT, "at most 100 deep");
  REFUSED(high, LIMIT, "rank 17");
  FAILS(tn_onnx_open(model_path("recursive"), NULL, OUT), TN_ERROR_LIMIT, "at most 32 deep");
}

static void functions_cannot_multiply_the_work(void) {
  const wire name = times(MB, RAW("n"));
  const wire names = multiplied(FIELD(7, text(1, "x"), field(2, name), text(4, "Identity")));
  const wire list = FIELD(5, text(1, "value_ints"), field(8, times(MB / 8, RAW("\1"))));
  const wire lists = multiplied(FIELD(7, text(2, "c"), text(4, "Constant"), list));
  cap_memory(16 * MB);
  FAILS(tn_onnx_open(model_path("exploding"), NULL, OUT), TN_ERROR_LIMIT,
        "more than 4194304 nodes");
  REFUSED(names, LIMIT, "more than 134217728 bytes of names");
  REFUSED(lists, LIMIT, "more than 134217728 bytes of names");
}

static void what_a_sequence_keeps_is_counted(void) {
  if (SANITIZED) skip();
  const wire sizes = FIELD(5, integer(1, 16384), integer(2, 7), text(8, "sizes"),
                           field(9, times(8 * 16384, RAW("\x7f"))));
  const wire cuts =
      model_of(JOIN(sizes, times(200, FIELD(1, node_of("SplitToSequence"), text(1, "sizes")))));
  const wire insert = JOIN(text(1, "list"), text(1, "x"), text(4, "SequenceInsert"));
  const wire lists =
      model_of(JOIN(FIELD(1, text(2, "list"), text(4, "SequenceEmpty")),
                    times(63, FIELD(1, insert, text(2, "list"))), times(16384, field(1, insert))));
  cap_memory(32 * MB);
  REFUSED(cuts, LIMIT, "pass the limit of 33554432 bytes");
  REFUSED(lists, LIMIT, "pass the limit of 33554432 bytes");
}

static void a_very_long_name_gives_a_short_path(void) {
  const wire name = JOIN(RAW("a.b."), times(2000, RAW("c")));
  const wire weight =
      FIELD(5, integer(1, 1), integer(2, 1), field(8, name), field(9, RAW("\0\0\0\x40")));
  const wire file = model_of(JOIN(weight, FIELD(1, node_of("Mul"), field(1, name))));
  tn_module* model = MODULE(tn_onnx_open_from_memory(file.data, file.size, NULL, OUT));
  assert_string_equal(TENSOR_NAMES(tn_module_named_parameters(model, true, OUT)),
                      format_text("a_b_%.196s_1", name.data + 4));
  ASSERT_VALUES(infer(model, VECTOR(TN_FLOAT32, 3)), 6);
}

static void names_that_are_not_utf8_stay_apart(void) {
  const char *first = "é\xff.weight", *second = "é\xfe.weight", *output = "z\xc3";
  const wire two = JOIN(integer(1, 1), integer(2, 1), field(9, RAW("\0\0\0\x40")));
  const wire file =
      model_of(JOIN(FIELD(5, two, text(8, first)), FIELD(5, two, text(8, second)),
                    FIELD(1, text(1, "x"), text(1, first), text(2, output), text(4, "Mul")),
                    FIELD(1, text(1, output), text(1, second), text(2, "y"), text(4, "Add")),
                    FIELD(12, text(1, output))));
  tn_module* model = MODULE(tn_onnx_open_from_memory(file.data, file.size, NULL, OUT));
  OK(tn_module_save(model, temp_path("model")));
  model = MODULE(tn_module_open(temp_path("model"), NULL, OUT));
  TENSOR(tn_module_get_parameter(model, "é%FF.weight", OUT));
  TENSOR(tn_module_get_parameter(model, "é%FE.weight", OUT));
  tn_tensor* x = VECTOR(TN_FLOAT32, 3);
  const tn_tensors* results = NEW(tensors, tn_module_infer_many(model, &x, 1, NULL, OUT));
  ASSERT_VALUES(TENSOR(tn_tensors_find(results, "z%C3", OUT)), 6);
  ASSERT_VALUES(TENSOR(tn_tensors_find(results, "y", OUT)), 8);
}

TEST_MAIN(TEST(a_long_file_is_not_read),
          TEST(messages_and_fields_are_counted_before_they_are_parsed),
          TEST(messages_cannot_hide_from_the_count), TEST(nesting_and_rank_are_bounded),
          TEST(functions_cannot_multiply_the_work), TEST(what_a_sequence_keeps_is_counted),
          TEST(a_very_long_name_gives_a_short_path), TEST(names_that_are_not_utf8_stay_apart))

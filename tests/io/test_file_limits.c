// Input past each of the limits in docs/reference/reliability.md is refused, within a cap on
// memory that is far below what it asks for.
#include <stdio.h>
#include <tenon/device.h>
#include <zip.h>

#include "file_helpers.h"
#include "memory_cap.h"
#include "module_helpers.h"

static char* append(char* end, const char* text) {
  const size_t length = strlen(text);
  return (char*)memcpy(end, text, length + 1) + length;
}

// `before`, then `item` that many times with its number and the next for any %d, and then `after`.
// A single quote stands for a double one.
static char* repeated(const char* before, const char* item, int count, const char* after) {
  const bool numbered = strchr(item, '%');
  char* text =
      scratch(strlen(before) + (strlen(item) + (numbered ? 16 : 0)) * count + strlen(after) + 1, 1);
  char* end = append(text, before);
  for (int i = 0; i < count; ++i)
    end = numbered ? end + sprintf(end, item, i, i + 1) : append(end, item);
  append(end, after);
  for (char* quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) *quote = '"';
  return text;
}

static const char* json(const char* text) { return repeated(text, "", 0, ""); }

// A file of those bytes and then a hole.
static const char* sparse(const char* name, const void* bytes, size_t size, int64_t length) {
  write_file(temp_path(name), bytes, size);
  assert_true(resize_file(temp_path(name), length));
  return temp_path(name);
}

// ---- Headers ----

static void long_headers_are_not_read(void) {
  cap_memory(16 * MB);
  // 0x05F5E101 is 100,000,001.
  LOAD_FAILS(sparse("a", BYTES("\x01\xe1\xf5\x05\0\0\0\0{"), 200 * MB), LIMIT,
             "header has 100000001 bytes");
  LOAD_FAILS(sparse("b", BYTES("\x93NUMPY\2\0\x01\xe1\xf5\x05{"), 200 * MB), LIMIT,
             "header has 100000001 bytes");
  LOAD_FAILS(sparse("c", BYTES("{\"weight_map\": {"), 100000001), LIMIT, "has 100000001 bytes");
  LOAD_FAILS(sparse("d", BYTES("\xff\xff\xff\xff\0\0\0\0{"), 100), FORMAT, "truncated");
}

static void declared_sizes_are_checked_before_they_are_allocated(void) {
  cap_memory(16 * MB);
  LOAD_FAILS(safetensors(json("{'a':{'dtype':'U8','shape':[1000000000000],"
                              "'data_offsets':[0,1000000000000]}}"),
                         8),
             FORMAT, "truncated");
  LOAD_FAILS(npy("{'descr':'<f4','fortran_order':False,'shape':(1000000000000,)}", 8), FORMAT,
             "truncated");
  LOAD_FAILS(pickled(BYTES("\x8e\0\0\0\0\0\1\0\0")), FORMAT, "truncated");
  LOAD_FAILS(pickled(BYTES("Nr\xff\xff\xff\x7f")), FORMAT, "memo index");
  const char* model = safetensors(
      json("{'__metadata__':{'tenon.module.version':'1','tenon.module':'{\\'type\\':\\'Linear\\',"
           "\\'options\\':{\\'in_features\\':1000000,\\'out_features\\':1000000}}'}}"),
      0);
  FAILS(tn_module_open(model, NULL, OUT), TN_ERROR_OUT_OF_MEMORY, "4000000000000 bytes");
}

static void ranks_and_nesting_are_bounded(void) {
  const char* sizes = repeated("", "1,", MILLION, "1");
  const char* header = json(format_text("{'a':{'dtype':'U8','shape':[%s]}}", sizes));
  const char* brackets = repeated("{'a':{'b':", "[", MILLION, "");
  const char* index = repeated("{'a':", "[", MILLION, "");
  const char* tuples = repeated("N", "\x85", 20000, "");
  cap_memory(32 * MB);
  LOAD_FAILS(safetensors(header, 1), LIMIT, "16 dimensions");
  LOAD_FAILS(npy(format_text("{'shape':(%.33s)}", sizes), 1), LIMIT, "16 dimensions");
  LOAD_FAILS(safetensors(brackets, 0), LIMIT, "64 deep");
  LOAD_FAILS(sparse("index", index, MILLION, MILLION), LIMIT, "64 deep");
  LOAD_FAILS(pickled(tuples, strlen(tuples)), LIMIT, "64 deep");
}

static void entries_are_counted(void) {
  if (SANITIZED) skip();
  const char* tensors = repeated("{", "'':{},", MILLION, "'':{}}");
  const char* metadata = repeated("{'__metadata__':{", "'':'',", MILLION, "'':''}}");
  const char* index = repeated("{'weight_map':{", "'%d':'a',", MILLION, "'':'a'}}");
  cap_memory(400 * MB);
  LOAD_FAILS(safetensors(tensors, 0), LIMIT, "more than 1000000 tensors");
  LOAD_FAILS(safetensors(metadata, 0), LIMIT, "more than 1000000 entries");
  LOAD_FAILS(sparse("index", index, strlen(index), (int64_t)strlen(index)), LIMIT,
             "more than 1000000 tensors");
}

// ---- Zip archives ----

// That many deflated entries of one content, whose names are `name` with their number for any %d.
static const char* zipped(const char* name, int count, const void* bytes, size_t size) {
  zip_t* archive = zip_open(temp_path("zipped"), ZIP_CREATE | ZIP_TRUNCATE, NULL);
  for (int i = 0; i < count; ++i) {
    assert_int_equal(
        zip_file_add(archive, format_text(name, i), zip_source_buffer(archive, bytes, size, 0), 0),
        i);
    assert_int_equal(zip_set_file_compression(archive, i, ZIP_CM_DEFLATE, 6), 0);
  }
  assert_int_equal(zip_close(archive), 0);
  return temp_path("zipped");
}

// Makes each entry in the archive's directory claim nearly 4 GiB.
static const char* overstated(const char* path) {
  size_t size = 0;
  char* bytes = read_file(path, &size);
  for (size_t at = 0; at + 28 < size; ++at) {
    if (memcmp(bytes + at, "PK\1\2", 4) == 0) memset(bytes + at + 25, 0xFF, 3);
  }
  write_file(path, bytes, size);
  return path;
}

static void compression_bombs_are_not_inflated(void) {
  const char* lists = memset(scratch(8 * MB, 1), ']', 8 * MB);
  cap_memory(16 * MB);
  LOAD_FAILS(zipped("a/data.pkl", 1, lists, 8 * MB), LIMIT, "1 MiB plus 64 times");
  LOAD_FAILS(zipped("a.npy", 1, lists, 8 * MB), OUT_OF_MEMORY, "cannot allocate 8388608 bytes");
  LOAD_FAILS(overstated(zipped("%d.npy", 5, lists, 100)), LIMIT, "16384 MiB plus 64 times");
  LOAD_FAILS(overstated(zipped("a.npy", 1, lists, 100)), FORMAT, "more than the archive can hold");
}

static char* put(char* at, uint64_t number, size_t width) {
  return (char*)memcpy(at, &number, width) + width;
}

static void an_archives_entries_are_counted(void) {
  if (SANITIZED) skip();
  enum { COUNT = MILLION + 1, START = 4, RECORD = 47, END = START + COUNT * RECORD };
  char* bytes = scratch(END + 100, 1);
  put(bytes, 0x04034b50, 4);
  for (char* record = bytes + START; record < bytes + END; record += RECORD) {
    put(record, 0x02014b50, 4);
    record[28] = 1;
    record[46] = 'a';
  }
  // The three records that end a Zip64 archive.
  char* at = put(put(bytes + END, 0x06064b50, 4), 44, 8) + 12;
  at = put(put(put(put(at, COUNT, 8), COUNT, 8), END - START, 8), START, 8);
  at = put(put(put(at, 0x07064b50, 8), END, 8), 1, 4);
  at = put(put(put(at, 0x06054b50, 8), UINT32_MAX, 4), UINT64_MAX, 8) + 2;
  cap_memory(400 * MB);
  FAILS(tn_tensor_file_load_from_memory(bytes, at - bytes, NULL, OUT), TN_ERROR_LIMIT,
        "1000001 entries");
}

// ---- Pickles ----

static void a_pickles_opcodes_are_counted_before_it_is_built(void) {
  if (SANITIZED) skip();
  enum { COUNT = 16 * MILLION };
  // Each of these is a value.
  const char* path = pickled(memset(scratch(COUNT, 1), ']', COUNT), COUNT);
  cap_memory(16 * MB);
  LOAD_FAILS(path, LIMIT, "more than 16000000 opcodes");
}

static void shared_values_cannot_multiply(void) {
  // Each level is a pair of the level below: by a copy of the stack's top, or through the memo.
  const char* copies = repeated("N", "2\x86", 60, "");
  const char* recalls = repeated("N", "q\1h\1\x86", 60, "");
  // One long string under very many keys.
  const char* string = repeated("}(U\1aU\x7f", "x", 0x7f, "q\1");
  const char* names = repeated(repeated(string, "h\1h\1", 50, "u"), "2\x86", 30, "");
  cap_memory(64 * MB);
  LOAD_FAILS(pickled(copies, strlen(copies)), LIMIT, "shared values");
  LOAD_FAILS(pickled(recalls, strlen(recalls)), LIMIT, "shared values");
  LOAD_FAILS(pickled(names, strlen(names)), LIMIT, "shared values");
}

// ---- Descriptions ----

#define BUILD_FAILS(text, part) FAILS(tn_module_from_json(text, NULL, OUT), TN_ERROR_LIMIT, part)

static void a_description_is_measured_before_it_is_parsed(void) {
  if (SANITIZED) skip();
  const char* too_long = memset(scratch(64 * MB + 2, 1), ' ', 64 * MB + 1);
  const char* too_deep = repeated("", "[", 8 * MB, "");
  const char* too_many = repeated("[", "0,", 8 * MILLION, "0]");
  cap_memory(16 * MB);
  BUILD_FAILS(too_long, "the limit is 67108864");
  BUILD_FAILS(too_deep, "256 deep");
  BUILD_FAILS(too_many, "more than 8000000 values");
}

// Modules that each hold the one before twice, the first of which is `first`.
static const char* doubling(const char* first, int levels) {
  const char* text = format_text("{'type':'Module','children':[%s", first);
  for (int i = 0; i < levels; ++i) {
    text = format_text("%s,{'type':'Module','id':%d,'children':[{'same_as':%d},{'same_as':%d}]}",
                       text, i + 1, i, i);
  }
  return json(format_text("%s]}", text));
}

static void a_description_cannot_multiply_its_paths(void) {
  const char* modules = doubling("{'type':'ReLU','id':0}", 40);
  const char* tensors = doubling(
      "{'type':'LSTM','id':0,'options':{'input_size':1,'hidden_size':1,"
      "'num_layers':100}}",
      12);
  const char* names = doubling(
      repeated("{'type':'Module','id':0,'buffers':[{'shape':[],'name':'", "x", 100000, "'}]}"), 12);
  const char* layers = json(
      "{'type':'TransformerEncoder','options':{'d_model':1,'nhead':1,"
      "'num_layers':1000000000}}");
  cap_memory(32 * MB);
  BUILD_FAILS(modules, "more than 1048576 paths");
  BUILD_FAILS(tensors, "more than 1048576 paths");
  BUILD_FAILS(names, "more than 268435456 bytes");
  FAILS(tn_module_from_json(layers, NULL, OUT), TN_ERROR_FORMAT, "from 0 to 1024");
}

static void the_tables_of_a_graphs_steps_count_as_memory(void) {
  const char* steps[] = {"'pad','attributes':{'pads':[0,1000000],'mode':'reflect'}",
                         "'resize','attributes':{'sizes':1000000}",
                         "'resize','attributes':{'sizes':1000000,'mode':'cubic'}"};
  cap_memory(4 * MB);
  for (size_t i = 0; i < COUNT_OF(steps); ++i) {
    const char* text =
        json(format_text("{'type':'Graph','steps':[{'name':'x','op':'input'},"
                         "{'name':'y','inputs':['x'],'op':%s}]}",
                         steps[i]));
    const tn_module* graph = MODULE(tn_module_from_json(text, NULL, OUT));
    FAILS(tn_module_output_shape(graph, SHAPE(2), TN_FLOAT32, OUT), TN_ERROR_OUT_OF_MEMORY,
          "the limit on total bytes");
  }
}

static void a_graphs_steps_are_counted(void) {
  if (SANITIZED) skip();
  const char* steps = repeated("{'type':'Graph','steps':[{'name':'0','op':'input'}",
                               ",{'inputs':['%d'],'name':'%d','op':'neg'}", 1 << 18, "]}");
  cap_memory(400 * MB);
  BUILD_FAILS(steps, "262144");
}

TEST_MAIN(TEST(long_headers_are_not_read),
          TEST(declared_sizes_are_checked_before_they_are_allocated),
          TEST(ranks_and_nesting_are_bounded), TEST(entries_are_counted),
          TEST(compression_bombs_are_not_inflated), TEST(an_archives_entries_are_counted),
          TEST(a_pickles_opcodes_are_counted_before_it_is_built),
          TEST(shared_values_cannot_multiply), TEST(a_description_is_measured_before_it_is_parsed),
          TEST(a_description_cannot_multiply_its_paths), TEST(a_graphs_steps_are_counted),
          TEST(the_tables_of_a_graphs_steps_count_as_memory))

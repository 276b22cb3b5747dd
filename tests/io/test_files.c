// tests/fixtures/make_tensor_files.py wrote the files that FIXTURE names.
#include <string.h>
#include <tenon/buffer.h>
#include <tenon/containers.h>
#include <tenon/error.h>
#include <tenon/files.h>
#include <tenon/linear.h>
#include <tenon/lists.h>
#include <tenon/memory.h>
#include <tenon/module.h>
#include <tenon/monitor.h>
#include <tenon/tensor.h>

#include "file_helpers.h"

#define FIXTURE(name) format_text("%s/files/%s", TEST_DATA, name)
#define TENSOR_FILE(call) NEW(tensor_file, call)

static tn_tensor_file* load(const char* path) {
  set_context("%s", path);
  return TENSOR_FILE(tn_tensor_file_load(path, NULL, OUT));
}

static tn_tensor* get(const tn_tensor_file* file, const char* name) {
  return TENSOR(tn_tensor_file_get(file, name, OUT));
}

static const char* metadata(const tn_tensor_file* file, const char* key) {
  return TEXT(tn_tensor_file_get_metadata(file, key, OUT));
}

static const char* joined(const tn_strings* list) {
  const char* text = "";
  for (size_t i = 0; tn_strings_data(list, i); ++i)
    text = format_text("%s%s%s", text, i ? " " : "", tn_strings_data(list, i));
  return text;
}

static const char* skipped(const tn_tensor_file* file) {
  return joined(NEW(strings, tn_tensor_file_skipped(file, OUT)));
}

static const char* names(const tn_tensors* list) {
  const char* text = "";
  for (size_t i = 0; i < GET(size_t, tn_tensors_size(list, OUT)); ++i) {
    text = format_text("%s%s%s", text, i ? " " : "", TEXT(tn_tensors_name(list, i, OUT)));
  }
  return text;
}

static tn_tensor* matrix(void) { return counting_tensor(TN_FLOAT32, DIMS(2, 3)); }

static tn_module* model(void) {
  tn_module* layer =
      MODULE(tn_linear_create(NEW(linear_options, tn_linear_options_create(3, 2, OUT)), NULL, OUT));
  return MODULE(tn_sequential_create(&layer, 1, OUT));
}

static void refuses(const void* data, size_t size, tn_code code, const char* text) {
  set_context("the case \"%s\"", text);
  FAILS(tn_tensor_file_load_from_memory(data, size, NULL, OUT), code, text);
}

// ---- Reading ----

static void every_type_is_read_in_every_way(void) {
  const char* files[] = {"types.safetensors", "types.npz", "types_big_endian.npz", "types.pt",
                         "types_legacy.pt"};
  const tn_file_format formats[] = {TN_FILE_FORMAT_SAFETENSORS, TN_FILE_FORMAT_NPZ,
                                    TN_FILE_FORMAT_NPZ, TN_FILE_FORMAT_TORCH, TN_FILE_FORMAT_TORCH};
  for (size_t i = 0; i < COUNT_OF(files); ++i) {
    size_t size = 0;
    char* bytes = read_file(FIXTURE(files[i]), &size);
    tn_tensor_file* ways[] = {load(FIXTURE(files[i])),
                              TENSOR_FILE(tn_tensor_file_map(FIXTURE(files[i]), NULL, OUT)),
                              TENSOR_FILE(tn_tensor_file_load_from_memory(bytes, size, NULL, OUT))};
    memset(bytes, 0xFF, size);
    for (size_t way = 0; way < COUNT_OF(ways); ++way) {
      const tn_tensor_file* file = ways[way];
      assert_int_equal(GET(tn_file_format, tn_tensor_file_format(file, OUT)), formats[i]);
      for (tn_dtype dtype = 0; tn_dtype_name(dtype); ++dtype) {
        if (dtype == TN_BFLOAT16 && formats[i] == TN_FILE_FORMAT_NPZ) continue;
        ASSERT_SAME(get(file, tn_dtype_name(dtype)), VECTOR(dtype, 0, 1, dtype == TN_BOOL ? 1 : 2));
      }
      ASSERT_SAME(get(file, "uint16"), VECTOR(TN_UINT16, 0, 1, 2));
      ASSERT_SAME(get(file, "uint32"), VECTOR(TN_UINT32, 0, 1, 2));
      ASSERT_SAME(get(file, "uint64"), VECTOR(TN_UINT64, 0, 1, 2));
      assert_string_equal(skipped(file), "complex64");
      FAILS(tn_tensor_file_get(file, "complex64", OUT), TN_ERROR_UNIMPLEMENTED, "not supported");
    }
  }
}

static void numpy_arrays_are_read(void) {
  ASSERT_SAME(TENSOR(tn_tensor_load(FIXTURE("matrix.npy"), OUT)), matrix());
  ASSERT_SAME(TENSOR(tn_tensor_load(FIXTURE("version3.npy"), OUT)), matrix());
  ASSERT_SAME(get(load(FIXTURE("fortran_big_endian.npy")), "arr_0"),
              as_dtype(matrix(), TN_FLOAT64));
  ASSERT_SHAPE(
      get(load(npy("{\"shape\": (2L, 1L), 'fortran_order': False, 'descr': '<i2'}\n", 4)), "arr_0"),
      2, 1);
  const tn_tensor_file* mixed = load(FIXTURE("mixed.npz"));
  ASSERT_SAME(get(mixed, "scalar"), f32(EMPTY, DOUBLES(5)));
  ASSERT_VALUES(get(mixed, "largest"), 65535);
  assert_true(GET(double, tn_tensor_item(get(mixed, "too_large"), OUT)) >= 0x1p63);
  assert_string_equal(skipped(mixed), "labels records");
  FAILS(tn_tensor_load(FIXTURE("mixed.npz"), OUT), TN_ERROR_INVALID_ARGUMENT, "holds 5 tensors");
  LOAD_FAILS(FIXTURE("objects.npy"), UNIMPLEMENTED, "pickled Python objects");
  LOAD_FAILS(npy("{'descr': '<f4', 'shape': (1,)}", 4), FORMAT, "fortran_order");
  LOAD_FAILS(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (-1,)}", 4), FORMAT,
             "negative");
  LOAD_FAILS(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (1000000000000,)}", 4), FORMAT,
             "truncated");
  LOAD_FAILS(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (4611686018427387904, 4)}", 4),
             LIMIT, "overflow");
}

static void torch_views_keep_their_storage(void) {
  const char* files[] = {"views.pt", "views_legacy.pt"};
  for (size_t i = 0; i < COUNT_OF(files); ++i) {
    const tn_tensor_file* file = load(FIXTURE(files[i]));
    ASSERT_SAME(get(file, "tied"), counting_tensor(TN_FLOAT32, DIMS(3, 4)));
    ASSERT_VALUES(get(file, "row"), 4, 5, 6, 7);
    ASSERT_VALUES(get(file, "transposed"), 0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7, 11);
    ASSERT_VALUES(get(file, "stepped"), 4, 6, 8, 10);
    ASSERT_VALUES(get(file, "expanded"), 0, 1, 0, 1);
    ASSERT_SAME(get(file, "scalar"), f32(EMPTY, DOUBLES(5)));
    ASSERT_SHAPE(get(file, "empty"), 0, 3);
    ASSERT_VALUES(get(file, "parameter"), 0, 1);
    ASSERT_VALUES(get(file, "tagged"), 0, 1);
    assert_true(GET(bool, tn_tensor_shares_memory(get(file, "base"), get(file, "row"), OUT)));
    assert_string_equal(skipped(file), "sparse");
  }
  ASSERT_SAME(TENSOR(tn_tensor_load(FIXTURE("tensor.pt"), OUT)), matrix());
}

static void python_values_are_read_but_never_run(void) {
  const char* files[] = {"checkpoint.pt", "checkpoint_legacy.pt", "checkpoint_protocol5.pt"};
  for (size_t i = 0; i < COUNT_OF(files); ++i) {
    const tn_tensor_file* file = load(FIXTURE(files[i]));
    assert_string_equal(metadata(file, "epoch"), "12");
    assert_string_equal(metadata(file, "seed"), "-1099511627776");
    assert_string_equal(metadata(file, "loss"), "0.25");
    assert_string_equal(metadata(file, "done"), "False");
    assert_string_equal(metadata(file, "name"), "r\xc3\xa9sum\xc3\xa9");
    assert_string_equal(metadata(file, "args.lr"), "0.5");
    assert_string_equal(metadata(file, "counts.a"), "1");
    assert_string_equal(metadata(file, "optimizer.param_groups.0.eps"), "1e-08");
    ASSERT_VALUES(get(file, "optimizer.state.1.exp_avg"), 0.1, 0.1);
    ASSERT_VALUES(get(file, "best"), 0.75);
    ASSERT_SAME(get(file, "mean"), matrix());
    ASSERT_VALUES(get(file, "pair.1.0"), 0, 1);
    assert_string_equal(skipped(file), "criterion");
    assert_string_equal(names(NEW(tensors, tn_tensor_file_state_dict(file, OUT))),
                        "0.weight 0.bias");
    assert_string_equal(names(NEW(tensors, tn_tensor_file_tensors(file, "ema.0.", OUT))),
                        "weight bias");
    assert_false(path_exists("pickle-was-run"));
  }
  // How Python 2 pickles OrderedDict(a=5).
  assert_string_equal(
      metadata(load(pickled(BYTES("ccollections\nOrderedDict\n]](U\1aK\5ea\x85R"))), "a"), "5");
}

static void tensors_are_never_misnamed_or_silently_lost(void) {
  const tn_tensor_file* keys = load(FIXTURE("keys.pt"));
  assert_string_equal(names(NEW(tensors, tn_tensor_file_tensors(keys, "", OUT))), "1 0 #2 2 0.5");
  ASSERT_VALUES(get(keys, "0"), 1);
  const tn_tensor_file* extras = load(FIXTURE("extras.pt"));
  assert_string_equal(skipped(extras), "hyper_parameters.loss average best");
  FAILS(tn_tensor_file_get(extras, "average", OUT), TN_ERROR_UNIMPLEMENTED, "tensors inside");
}

static void modules_load_checkpoints_as_people_save_them(void) {
  const char* files[] = {"checkpoint.pt", "checkpoint_legacy.pt", "gpu.pt",
                         "gpu_legacy.pt", "protocol1.pt",         "compiled.pt",
                         "lightning.pt",  "unusual_key.pt",       "no_checksums.pt",
                         "big_endian.pt", "model.index.json",     "extras.pt"};
  for (size_t i = 0; i < COUNT_OF(files); ++i) {
    set_context("%s", files[i]);
    tn_module* module = model();
    OK(tn_module_load(module, FIXTURE(files[i]), NULL));
    ASSERT_SAME(state_of(module, "0.weight"), matrix());
    ASSERT_VALUES(state_of(module, "0.bias"), 6, 7);
  }
  tn_tensors* tied =
      NEW(tensors, tn_tensor_file_state_dict(load(FIXTURE("tied.safetensors")), OUT));
  ASSERT_SAME(TENSOR(tn_tensors_find(tied, "a.weight", OUT)), matrix());
  ASSERT_SAME(TENSOR(tn_tensors_find(tied, "b.weight", OUT)), matrix());
  FAILS(tn_module_load(model(), FIXTURE("ambiguous.pt"), NULL), TN_ERROR_INVALID_ARGUMENT,
        "\"student.\" and \"teacher.\"");
  FAILS(tn_module_load(model(), FIXTURE("nested_model.pt"), NULL), TN_ERROR_FORMAT,
        "model.state_dict()");
}

static void other_files_are_named_for_what_they_are(void) {
  LOAD_FAILS(FIXTURE("whole_model.pt"), FORMAT, "whole pickled model");
  LOAD_FAILS(FIXTURE("whole_model_legacy.pt"), FORMAT, "torch.save(model.state_dict(), path)");
  LOAD_FAILS(FIXTURE("script.pt"), FORMAT, "TorchScript");
  LOAD_FAILS(FIXTURE("plain_pickle.pt"), FORMAT, "plain Python pickle");
  LOAD_FAILS(pickled(BYTES("cmine\nTrainer\n)\x81")), FORMAT, "pickled Python object");
  LOAD_FAILS(TEST_DATA, IO, "directory");
  LOAD_FAILS(temp_path("absent"), IO, "absent: cannot open the file");
  write_file(temp_path("empty"), "", 0);
  LOAD_FAILS(temp_path("empty"), FORMAT, "the file is empty");
  refuses(BYTES("version https://git-lfs.github.com/spec/v1\noid sha256:00\n"), TN_ERROR_FORMAT,
          "Git LFS pointer");
  refuses(BYTES("\n<!DOCTYPE html><html>"), TN_ERROR_FORMAT, "web page");
  refuses(BYTES("\x1f\x8b\x08"), TN_ERROR_FORMAT, "gzip");
  refuses(BYTES("\x08\x09\x12\x07pytorch"), TN_ERROR_FORMAT, "open it with tn_onnx_open");
  char dicom[140] = {[128] = 'D', 'I', 'C', 'M'};
  refuses(dicom, sizeof dicom, TN_ERROR_FORMAT, "a DICOM image");
  refuses(BYTES("{\"weight_map\": {}}"), TN_ERROR_FORMAT, "from its path");
  refuses(BYTES("// shards\n{}"), TN_ERROR_FORMAT, "text that starts with \"// shards\"");
  refuses(BYTES("\1\2\3\4\5\6\7\10\11"), TN_ERROR_FORMAT, "first bytes are 0102030405060708");
  refuses(NULL, 1, TN_ERROR_INVALID_ARGUMENT, "data is NULL");
}

static void safetensors_headers_are_checked(void) {
#define ENTRY(name, shape, offsets) \
  "\"" name "\":{\"dtype\":\"I16\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"
  // Of these two, one has its data at an odd address.
  const char* sound[] = {"{" ENTRY("a", "1", "0,2") ",\"__metadata__\":null}",
                         "{" ENTRY("a", "1", "0,2") ",\"__metadata__\":null} "};
  for (size_t i = 0; i < COUNT_OF(sound); ++i) {
    const size_t mark = scope_mark();
    ASSERT_VALUES(get(TENSOR_FILE(tn_tensor_file_map(safetensors(sound[i], 2), NULL, OUT)), "a"),
                  0x0201);
    // Windows lets nobody overwrite a file that is mapped.
    drop_since(mark);
  }
  LOAD_FAILS(safetensors("{" ENTRY("a", "1", "0,2") "}", 3), FORMAT, "1 bytes follow");
  LOAD_FAILS(safetensors("{" ENTRY("a", "2", "0,2") "}", 2), FORMAT,
             "\"a\": shape (2) in I16 does not take 2 bytes");
  LOAD_FAILS(safetensors("{" ENTRY("a", "1", "0,2") "," ENTRY("b", "1", "0,2") "}", 2), FORMAT,
             "data before it ends at 2");
  LOAD_FAILS(safetensors("{" ENTRY("a", "1", "0,2") "," ENTRY("a", "1", "2,4") "}", 4), FORMAT,
             "two tensors are named");
  LOAD_FAILS(safetensors("{" ENTRY("a", "-1", "0,2") "}", 2), FORMAT, "malformed shape");
  LOAD_FAILS(safetensors("{" ENTRY("a", "1", "0") "}", 2), FORMAT, "two data_offsets");
  LOAD_FAILS(safetensors("{" ENTRY("a", "4294967296,4294967296", "0,0") "}", 0), LIMIT, "overflow");
  LOAD_FAILS(safetensors("{" ENTRY("a", "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1", "0,2") "}", 2), LIMIT,
             "16 dimensions");
  LOAD_FAILS(safetensors("{\"__metadata__\":{\"epoch\":1}}", 0), FORMAT, "strings to strings");
  LOAD_FAILS(safetensors("{\"a\":{\"dtype\"", 0), FORMAT, "not valid JSON");
  char* brackets = memset(scratch(100001, 1), '[', 100000);
  LOAD_FAILS(safetensors(format_text("{\"a\":{\"extra\":%s", brackets), 0), LIMIT, "64 deep");
}

static void any_byte_but_zero_is_true(void) {
  const char* path =
      safetensors("{\"a\":{\"dtype\":\"BOOL\",\"shape\":[3],\"data_offsets\":[0,3]}}", 3);
  tn_tensor_file* ways[] = {load(path), TENSOR_FILE(tn_tensor_file_map(path, NULL, OUT))};
  for (size_t i = 0; i < COUNT_OF(ways); ++i) {
    char bytes[3];
    OK(tn_tensor_read(get(ways[i], "a"), bytes, sizeof bytes));
    assert_memory_equal(bytes, "\1\1\1", sizeof bytes);
  }
}

static void damaged_pickles_are_refused(void) {
  LOAD_FAILS(pickled(BYTES("Nr\xff\xff\xff\x7f")), FORMAT, "memo index");
  LOAD_FAILS(pickled(BYTES("h\5")), FORMAT, "has not defined");
  LOAD_FAILS(pickled(BYTES("R")), FORMAT, "operand is missing");
  LOAD_FAILS(pickled(BYTES("\xff")), FORMAT, "opcode 0xff");
}

static void damage_gives_an_error_or_a_result(void) {
  const char* files[] = {"types.safetensors", "matrix.npy",      "types_big_endian.npz",
                         "views.pt",          "views_legacy.pt", "checkpoint_legacy.pt"};
  for (size_t i = 0; i < COUNT_OF(files); ++i) {
    size_t size = 0;
    const char* sound = read_file(FIXTURE(files[i]), &size);
    for (size_t length = 1; length < size; length += 1 + size / 200) {
      // To libzip 1.11, a cut within the last 22 bytes is damage to the record there.
      const bool cuts_last_record = memcmp(sound, "PK", 2) == 0 && size - length < 22;
      refuses(memcpy(scratch(length, 1), sound, length), length, TN_ERROR_FORMAT,
              cuts_last_record ? "zip archive" : "truncated");
    }
    char* damaged = scratch(size, 1);
    int failures = 0;
    for (int trial = 0; trial < 400; ++trial) {
      memcpy(damaged, sound, size);
      damaged[random_int(0, (int64_t)size - 1)] = (char)random_int(0, 255);
      tn_tensor_file* file = NULL;
      tn_error* error = tn_tensor_file_load_from_memory(damaged, size, NULL, &file);
      const tn_code code = tn_error_code(error);
      if (error && code != TN_ERROR_FORMAT && code != TN_ERROR_LIMIT &&
          code != TN_ERROR_UNIMPLEMENTED)
        FAIL("%s", tn_error_message(error));
      failures += error != NULL;
      tn_error_destroy(error);
      tn_tensor_file_destroy(file);
    }
    assert_true(failures > 0);
  }
}

static void checksums_are_compared(void) {
  OK(tn_tensor_save(matrix(), temp_path("a.npz"), TN_FILE_FORMAT_NPZ));
  size_t size = 0;
  char* bytes = read_file(temp_path("a.npz"), &size);
  *(char*)memchr(memchr(bytes, '}', size), 0x40, 128) = 0x41;
  refuses(bytes, size, TN_ERROR_FORMAT, "CRC");
}

static const char* index_of(const char* weight_map) {
  const char* text = format_text("\xEF\xBB\xBF\r\n{\"weight_map\": {%s}}", weight_map);
  write_file(temp_path("index"), text, strlen(text));
  return temp_path("index");
}

static void shards_stay_inside_the_folder(void) {
  // A download cache keeps links to files in another folder.
  const char* shard = format_text("%s/shard", temp_folder("blobs"));
  if (!is_possible(make_link(shard, temp_path("linked")))) shard = temp_path("linked");
  copy_path(FIXTURE("shard-1.safetensors"), shard);
  ASSERT_SAME(get(load(index_of("\"0.weight\": \"./linked\"")), "0.weight"), matrix());
  LOAD_FAILS(index_of("\"0.bias\": \"linked\""), FORMAT, "shard \"linked\": it lacks \"0.bias\"");
  LOAD_FAILS(index_of("\"a\": \"absent\""), IO, "shard \"absent\": cannot open");
  LOAD_FAILS(index_of("\"a\": \"x/../../linked\""), FORMAT, "inside the index's folder");
  LOAD_FAILS(index_of(format_text("\"0.weight\": \"%s\"", temp_path("linked"))), FORMAT,
             "inside the index's folder");
  LOAD_FAILS(index_of("\"a\": \"x\\\\..\\\\..\\\\linked\""), FORMAT, "inside the index's folder");
  LOAD_FAILS(index_of("\"a\": \"C:linked\""), FORMAT, "inside the index's folder");
  LOAD_FAILS(index_of("\"a\": \"index\""), FORMAT, "cannot be a shard");
  LOAD_FAILS(index_of("\"a\": 1"), FORMAT, "names of files");
  LOAD_FAILS(index_of(""), FORMAT, "no weight_map");
}

static void a_mapping_copies_nothing_and_keeps_writes_private(void) {
  const char* path = temp_path("a");
  OK(tn_tensor_save(matrix(), path, TN_FILE_FORMAT_SAFETENSORS));
  const int64_t before = tn_memory_live_bytes();
  tn_tensor_file* file = TENSOR_FILE(tn_tensor_file_map(path, NULL, OUT));
  assert_int_equal(tn_memory_live_bytes(), before);
  tn_tensor* mapped = get(file, "arr_0");
  drop(file);
  OK(tn_tensor_fill_inplace(mapped, 9));
  ASSERT_SAME(TENSOR(tn_tensor_load(path, OUT)), matrix());
  OK(tn_tensor_save(mapped, path, TN_FILE_FORMAT_NPY));
  ASSERT_VALUES(mapped, 9, 9, 9, 9, 9, 9);
  ASSERT_SAME(TENSOR(tn_tensor_load(path, OUT)), mapped);
}

typedef struct {
  tn_monitor* monitor;
  int64_t done, total, calls, cancel_at;
} watcher;

static void watch(uintptr_t user, int64_t done, int64_t total) {
  watcher* w = (watcher*)user;
  w->done = done >= w->done && done <= total ? done : INT64_MAX;
  w->total = total;
  if (++w->calls == w->cancel_at) tn_error_destroy(tn_monitor_cancel(w->monitor));
}

static void loads_report_and_can_be_cancelled(void) {
  const char* files[] = {"types.safetensors", "types.npz", "types.pt", "types_legacy.pt",
                         "model.index.json"};
  for (size_t i = 0; i < COUNT_OF(files); ++i) {
    watcher* w = scratch(1, sizeof(watcher));
    w->monitor = NEW(monitor, tn_monitor_create(watch, (uintptr_t)w, NULL, OUT));
    TENSOR_FILE(tn_tensor_file_load(FIXTURE(files[i]), w->monitor, OUT));
    assert_true(w->calls > 2 && w->done == w->total && w->total > 1000);
    w->cancel_at = w->calls + 2;
    FAILS(tn_tensor_file_load(FIXTURE(files[i]), w->monitor, OUT), TN_ERROR_CANCELLED, "cancelled");
    assert_int_equal(w->calls, w->cancel_at);
  }
}

// ---- Writing ----

static void tensors_come_back_as_they_were_saved(void) {
  const tn_file_format formats[] = {TN_FILE_FORMAT_SAFETENSORS, TN_FILE_FORMAT_NPZ};
  for (size_t i = 0; i < COUNT_OF(formats); ++i) {
    tn_tensor_file* file = TENSOR_FILE(tn_tensor_file_create(OUT));
    OK(tn_tensor_file_save(file, temp_path("a"), formats[i]));
    assert_string_equal(names(NEW(tensors, tn_tensor_file_tensors(load(temp_path("a")), "", OUT))),
                        "");

    OK(tn_tensor_file_set(file, "caf\xc3\xa9/\"x\"", matrix()));
    OK(tn_tensor_file_set(file, "caf\xc3\xa9/\"x\"", f32(EMPTY, DOUBLES(3))));
    OK(tn_tensor_file_set(file, "empty", counting_tensor(TN_INT64, DIMS(2, 0))));
    for (tn_dtype dtype = 0; dtype <= (formats[i] == TN_FILE_FORMAT_NPZ ? TN_FLOAT16 : TN_BFLOAT16);
         ++dtype) {
      OK(tn_tensor_file_set(file, tn_dtype_name(dtype),
                            scattered(random_between(dtype, 0, 1, DIMS(3, 1, 5)))));
    }
    OK(tn_tensor_file_set_metadata(file, "note", "old"));
    OK(tn_tensor_file_set_metadata(file, "note", "a \"b\"\n"));
    OK(tn_tensor_file_save(file, temp_path("a"), formats[i]));

    const tn_tensor_file* read = load(temp_path("a"));
    const tn_tensors* all = NEW(tensors, tn_tensor_file_tensors(file, "", OUT));
    assert_string_equal(names(NEW(tensors, tn_tensor_file_tensors(read, "", OUT))), names(all));
    for (size_t k = 0; k < GET(size_t, tn_tensors_size(all, OUT)); ++k) {
      ASSERT_SAME(get(read, TEXT(tn_tensors_name(all, k, OUT))),
                  TENSOR(tn_tensors_get(all, k, OUT)));
    }
    assert_string_equal(joined(NEW(strings, tn_tensor_file_metadata_keys(read, OUT))),
                        i == 0 ? "note" : "");
    if (i == 0) assert_string_equal(metadata(read, "note"), "a \"b\"\n");

    size_t size = 0;
    const char* bytes = read_file(temp_path("a"), &size);
    tn_buffer* buffer = NEW(buffer, tn_tensor_file_save_to_buffer(file, formats[i], OUT));
    assert_int_equal(GET(int64_t, tn_buffer_get_limit(buffer, OUT)), size);
    assert_memory_equal(tn_buffer_data(buffer), bytes, size);
  }
}

static void a_npy_file_is_the_one_that_numpy_writes(void) {
  OK(tn_tensor_save(matrix(), temp_path("a"), TN_FILE_FORMAT_NPY));
  size_t size = 0;
  const char* expected = read_file(FIXTURE("matrix.npy"), &size);
  assert_memory_equal(read_file(temp_path("a"), NULL), expected, size);
  OK(tn_tensor_save(VECTOR(TN_UINT8, 1), temp_path("a"), TN_FILE_FORMAT_NPY));
  ASSERT_CONTAINS(read_file(temp_path("a"), NULL) + 10,
                  "'|u1', 'fortran_order': False, 'shape': (1,)");
}

static void a_failed_save_leaves_the_old_file(void) {
  const char* path = temp_path("a");
  const tn_code invalid = TN_ERROR_INVALID_ARGUMENT;
  OK(tn_tensor_save(matrix(), path, TN_FILE_FORMAT_SAFETENSORS));
  tn_tensor* large = counting_tensor(TN_FLOAT32, DIMS(10000));
  FAILS(tn_tensor_save(large, path, TN_FILE_FORMAT_TORCH), TN_ERROR_UNIMPLEMENTED, "only read");
  FAILS(tn_tensor_save(large, path, 9), invalid, "tn_file_format");
  FAILS(tn_tensor_save(VECTOR(TN_BFLOAT16, 1), path, TN_FILE_FORMAT_NPZ), invalid, "bfloat16");
  tn_tensor_file* file = TENSOR_FILE(tn_tensor_file_create(OUT));
  FAILS(tn_tensor_file_save(file, path, TN_FILE_FORMAT_NPY), invalid, "one tensor, got 0");
  OK(tn_tensor_file_set(file, "__metadata__", large));
  FAILS(tn_tensor_file_save(file, path, TN_FILE_FORMAT_SAFETENSORS), invalid, "reserves");
  OK(tn_tensor_file_set(file, "caf\xe9", large));
  FAILS(tn_tensor_file_save(file, path, TN_FILE_FORMAT_NPZ), invalid, "\"caf?\" is not UTF-8");
  NEW(mapping, tn_tensor_map(large, TN_ACCESS_READ_WRITE, OUT));
  FAILS(tn_tensor_save(large, path, TN_FILE_FORMAT_NPY), TN_ERROR_BUSY, "memory");
  FAILS(tn_tensor_save(matrix(), temp_path("."), TN_FILE_FORMAT_NPY), TN_ERROR_IO, "directory");
  FAILS(tn_tensor_save(matrix(), temp_path("absent/a"), TN_FILE_FORMAT_NPY), TN_ERROR_IO,
        "in its folder");
  ASSERT_SAME(TENSOR(tn_tensor_load(path, OUT)), matrix());
  assert_int_equal(files_in_folder(), 1);
}

static void bad_arguments_are_refused(void) {
  tn_tensor_file* file = load(FIXTURE("matrix.npy"));
  FAILS(tn_tensor_file_get(file, "x", OUT), TN_ERROR_NOT_FOUND, "no tensor \"x\"");
  FAILS(tn_tensor_file_get_metadata(file, "x", OUT), TN_ERROR_NOT_FOUND, "no key \"x\"");
  LOAD_FAILS(NULL, INVALID_ARGUMENT, "path is NULL");
  REFUSES_BAD_HANDLES(tn_tensor_file_get(BAD_HANDLE, "x", OUT));
  REFUSES_BAD_HANDLES(tn_tensor_file_set(file, "x", BAD_HANDLE));
  REFUSES_BAD_HANDLES(tn_tensor_file_set_metadata(BAD_HANDLE, "x", "y"));
  REFUSES_BAD_HANDLES(tn_tensor_file_save(BAD_HANDLE, temp_path("a"), TN_FILE_FORMAT_NPY));
  assert_ptr_equal(OWN(tensor_file, tn_tensor_file_retain(file)), file);
}

TEST_MAIN(TEST(every_type_is_read_in_every_way), TEST(numpy_arrays_are_read),
          TEST(torch_views_keep_their_storage), TEST(python_values_are_read_but_never_run),
          TEST(tensors_are_never_misnamed_or_silently_lost),
          TEST(modules_load_checkpoints_as_people_save_them),
          TEST(other_files_are_named_for_what_they_are), TEST(safetensors_headers_are_checked),
          TEST(damaged_pickles_are_refused), TEST(any_byte_but_zero_is_true),
          TEST(damage_gives_an_error_or_a_result), TEST(checksums_are_compared),
          TEST(shards_stay_inside_the_folder),
          TEST(a_mapping_copies_nothing_and_keeps_writes_private),
          TEST(loads_report_and_can_be_cancelled), TEST(tensors_come_back_as_they_were_saved),
          TEST(a_npy_file_is_the_one_that_numpy_writes), TEST(a_failed_save_leaves_the_old_file),
          TEST(bad_arguments_are_refused))

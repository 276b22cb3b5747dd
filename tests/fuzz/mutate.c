#include "mutate.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>
#include <zlib.h>

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

typedef struct {
  size_t start, end;
} range;

static size_t below(size_t count, unsigned* seed) { return count ? rand_r(seed) % count : 0; }

// Most often a small number, and otherwise one beside a power of two, of either sign.
static int64_t edge_number(unsigned* seed) {
  static const int kBits[] = {8, 16, 20, 30, 31, 32, 40, 61, 62, 63};
  if (below(2, seed)) return (int64_t)below(12, seed) - 3;
  const uint64_t number = ((uint64_t)1 << kBits[below(10, seed)]) + below(3, seed) - 1;
  return (int64_t)(below(4, seed) ? number : -number);
}

// One of the names that the parser knows, which are the lines of the file in TENON_FUZZ_WORDS.
static const char* known_word(unsigned* seed) {
  enum { MOST = 2048 };
  static char words[MOST][64];
  static size_t count;
  const char* path = getenv("TENON_FUZZ_WORDS");
  FILE* file = count == 0 && path ? fopen(path, "r") : NULL;
  while (file && count < MOST && fscanf(file, "%63s", words[count]) == 1) ++count;
  if (file) fclose(file);
  return words[below(count, seed)];
}

// Puts `count` bytes, which may lie in `data`, in the place of `old`, if there is room.
static size_t splice(uint8_t* data, size_t size, size_t room, range old, const void* bytes,
                     size_t count) {
  const size_t new_size = size - (old.end - old.start) + count;
  if (new_size > room) return size;
  void* copy = memcpy(malloc(count + 1), bytes, count);
  memmove(data + old.start + count, data + old.end, size - old.end);
  memcpy(data + old.start, copy, count);
  free(copy);
  return new_size;
}

// Runs `mutate` on a part. The bytes after it move, and `part` gets its new end.
static size_t mutate_part(uint8_t* data, size_t size, size_t room, unsigned* seed, range* part,
                          mutation mutate) {
  const size_t length = part->end - part->start, part_room = length + room - size;
  uint8_t* copy = memcpy(malloc(part_room + 1), data + part->start, length);
  const size_t new_length = mutate(copy, length, part_room, seed);
  size = splice(data, size, room, *part, copy, new_length);
  part->end = part->start + new_length;
  free(copy);
  return size;
}

size_t mutate_bytes(uint8_t* data, size_t size, size_t room, unsigned* seed) {
  if (room == 0) return 0;
  // libFuzzer inserts up to all the room that it is given.
  const size_t most = size + 1 + below(64, seed);
  return LLVMFuzzerMutate(data, size, most < room ? most : room);
}

// ---- Text ----

typedef enum { NUMBER, WORD, GROUP, TOKEN_KINDS } token_kind;

static bool continues(token_kind kind, uint8_t c) {
  return kind == NUMBER ? isdigit(c) || c == '-' : isalnum(c) || c == '_';
}

// The first token of that kind after a random place. It is empty if there is none.
static range find_token(const uint8_t* data, size_t size, token_kind kind, unsigned* seed) {
  size_t start = below(size, seed);
  if (kind == GROUP) {
    while (start < size && data[start] != '{' && data[start] != '[') ++start;
    size_t end = start;
    for (int depth = 0; end < size && (depth > 0 || end == start); ++end)
      depth += (data[end] == '{' || data[end] == '[') - (data[end] == '}' || data[end] == ']');
    return (range){start, end};
  }
  while (start < size && !continues(kind, data[start])) ++start;
  size_t end = start;
  while (start > 0 && continues(kind, data[start - 1])) --start;
  while (end < size && continues(kind, data[end])) ++end;
  return (range){start, end};
}

size_t mutate_text(uint8_t* data, size_t size, size_t room, unsigned* seed) {
  static const char* const kValues[] = {"null",  "true",   "false",   "[]",      "[1,2]",
                                        "1e308", "1e-320", "\"nan\"", "\"inf\"", "0.5"};
  if (below(4, seed) == 0) return mutate_bytes(data, size, room, seed);
  const token_kind kind = below(2, seed) ? NUMBER : (token_kind)below(TOKEN_KINDS, seed);
  range old = find_token(data, size, kind, seed);
  if (kind == NUMBER || below(4, seed) == 0) {
    char number[32];
    snprintf(number, sizeof number, "%" PRId64, edge_number(seed));
    const char* text = kind == NUMBER && below(4, seed) ? number : kValues[below(10, seed)];
    return splice(data, size, room, old, text, strlen(text));
  }
  if (kind == WORD && below(2, seed)) {
    const char* word = known_word(seed);
    return splice(data, size, room, old, word, strlen(word));
  }
  if (kind == GROUP && below(2, seed)) {
    const size_t longer = splice(data, size, room, (range){old.end, old.end}, ",", 1);
    if (longer == size) return size;
    return splice(data, longer, room, (range){old.end + 1, old.end + 1}, data + old.start,
                  old.end - old.start);
  }
  const range other = find_token(data, size, kind, seed);
  return splice(data, size, room, old, data + other.start, other.end - other.start);
}

size_t mutate_header(uint8_t* data, size_t size, size_t room, unsigned* seed, size_t offset,
                     size_t width) {
  const size_t start = offset + width;
  uint64_t length = 0;
  if (size >= start) memcpy(&length, data + offset, width);
  if (size < start || length > size - start) return mutate_bytes(data, size, room, seed);
  range header = {start, start + length};
  size = mutate_part(data, size, room, seed, &header, mutate_text);
  length = header.end - start;
  memcpy(data + offset, &length, width);
  return size;
}

// ---- Binary headers ----

size_t mutate_numbers(uint8_t* data, size_t size, size_t room, unsigned* seed) {
  static const double kReals[] = {0, -1, 0.01, 30, 1e-30, 1e30, 3e38, 1e-300, 1e300, INFINITY, NAN};
  // Most formats have all that matters in their first bytes.
  const size_t header = below(2, seed) ? 128 : 560, width = 2 << below(3, seed);
  if (size < 8 || below(4, seed) == 0) return mutate_bytes(data, size, room, seed);
  uint8_t* field = data + width * below((size < header ? size : header) / width, seed);
  const int64_t whole = edge_number(seed);
  const double real = kReals[below(sizeof kReals / sizeof *kReals, seed)];
  const float narrow = (float)real;
  const void* value = width == 8 ? (const void*)&real : &narrow;
  memcpy(field, width == 2 || below(2, seed) ? &whole : value, width);
  return size;
}

static uint32_t read_big_endian(const uint8_t* bytes) {
  return (uint32_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

static void write_big_endian(uint8_t* bytes, uint32_t value) {
  for (int i = 0; i < 4; ++i) bytes[i] = (uint8_t)(value >> (24 - 8 * i));
}

// A chunk is the length of its body, its kind, the body, and a checksum of the kind and the body.
size_t mutate_png(uint8_t* data, size_t size, size_t room, unsigned* seed) {
  range body = {0, 0};
  for (size_t at = 8, count = 0; at + 12 <= size;) {
    const size_t length = read_big_endian(data + at);
    if (length > size - at - 12) break;
    if (below(++count, seed) == 0) body = (range){at + 8, at + 8 + length};
    at += 12 + length;
  }
  if (body.start == 0) return mutate_bytes(data, size, room, seed);
  size = mutate_part(data, size, room, seed, &body, mutate_numbers);
  const size_t length = body.end - body.start;
  write_big_endian(data + body.start - 8, length);
  write_big_endian(data + body.end, crc32(0, data + body.start - 4, length + 4));
  return size;
}

// ---- Zip archives ----

static zip_uint64_t pick_entry(zip_t* archive, unsigned* seed) {
  const zip_int64_t pickle = zip_name_locate(archive, "data.pkl", ZIP_FL_NODIR);
  return pickle >= 0 && below(8, seed) ? (size_t)pickle
                                       : below(zip_get_num_entries(archive, 0), seed);
}

static bool change_entry(zip_t* archive, size_t room, unsigned* seed, mutation inner) {
  const zip_uint64_t index = pick_entry(archive, seed);
  zip_file_t* file = zip_fopen_index(archive, index, 0);
  if (!file) return false;
  uint8_t* bytes = malloc(room);
  const zip_int64_t length = zip_fread(file, bytes, room);
  zip_fclose(file);
  const size_t new_length = inner(bytes, length < 0 ? 0 : length, room, seed);
  zip_source_t* entry = zip_source_buffer(archive, bytes, new_length, 1);
  if (zip_file_replace(archive, index, entry, 0) != 0) {
    zip_source_free(entry);
    return false;
  }
  const zip_int32_t method = below(16, seed) ? ZIP_CM_STORE : ZIP_CM_DEFLATE;
  return zip_set_file_compression(archive, index, method, 1) == 0;
}

size_t mutate_zip(uint8_t* data, size_t size, size_t room, unsigned* seed, mutation inner) {
  if (size < 2 || memcmp(data, "PK", 2) != 0) return inner(data, size, room, seed);
  void* copy = memcpy(malloc(size), data, size);
  zip_source_t* source = zip_source_buffer_create(copy, size, 1, NULL);
  zip_t* archive = zip_open_from_source(source, 0, NULL);
  if (archive) zip_source_keep(source);
  if (archive && change_entry(archive, room, seed, inner) && zip_close(archive) == 0) {
    zip_source_open(source);
    const zip_int64_t length = zip_source_read(source, data, room);
    size = length < 0 ? 0 : length;
    zip_source_close(source);
  } else {
    zip_discard(archive);
    size = mutate_bytes(data, size, room, seed);
  }
  zip_source_free(source);
  return size;
}

// ---- Protobuf ----

enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5, VARINT_BYTES = 10 };

typedef struct {
  int wire_type;
  // The field is [start, value.end). A delimited one's length is [after_tag, value.start).
  size_t start, after_tag;
  range value;
} field;

static bool read_varint(const uint8_t* data, size_t size, size_t* at, uint64_t* value) {
  *value = 0;
  for (int shift = 0; shift < 64 && *at < size; shift += 7) {
    *value |= (uint64_t)(data[*at] & 0x7F) << shift;
    if (data[(*at)++] < 0x80) return true;
  }
  return false;
}

static size_t splice_varint(uint8_t* data, size_t size, size_t room, range old, uint64_t value) {
  uint8_t bytes[VARINT_BYTES];
  size_t count = 0;
  for (; value >= 0x80; value >>= 7) bytes[count++] = (uint8_t)(value | 0x80);
  bytes[count++] = (uint8_t)value;
  return splice(data, size, room, old, bytes, count);
}

static bool read_field(const uint8_t* data, size_t size, size_t at, field* found) {
  uint64_t tag = 0, number = 0;
  found->start = at;
  if (!read_varint(data, size, &at, &tag) || tag < 8 || tag >= 8 * 32) return false;
  found->wire_type = (int)(tag & 7);
  found->after_tag = at;
  if (found->wire_type == FIXED32 || found->wire_type == FIXED64) {
    number = found->wire_type == FIXED32 ? 4 : 8;
  } else if (found->wire_type > DELIMITED || !read_varint(data, size, &at, &number)) {
    return false;
  }
  const bool is_varint = found->wire_type == VARINT;
  found->value = is_varint ? (range){found->after_tag, at} : (range){at, at + number};
  return is_varint || number <= size - at;
}

// Picks a field, a long one more often. It fails unless all of the bytes are fields.
static bool pick_field(const uint8_t* data, size_t size, unsigned* seed, field* picked) {
  size_t total = 0;
  field next;
  for (size_t at = 0; at < size; at = next.value.end) {
    if (!read_field(data, size, at, &next)) return false;
    const size_t length = next.value.end - at, weight = length < 400 ? length + 8 : 400;
    if (below(total += weight, seed) < weight) *picked = next;
  }
  return total > 0;
}

// A name, or the raw data of a tensor.
static size_t mutate_leaf(uint8_t* data, size_t size, size_t room, unsigned* seed) {
  if (size < 32 && below(3, seed) == 0) {
    const char* word = known_word(seed);
    return splice(data, size, room, (range){0, size}, word, strlen(word));
  }
  if (size == 0 || size % 8 != 0 || below(2, seed)) return mutate_bytes(data, size, room, seed);
  const int64_t number = edge_number(seed);
  memcpy(data + 8 * below(size / 8, seed), &number, 8);
  return size;
}

size_t mutate_protobuf(uint8_t* data, size_t size, size_t room, unsigned* seed) {
  field picked = {0}, other = {0};
  if (size + VARINT_BYTES > room || !pick_field(data, size, seed, &picked))
    return mutate_leaf(data, size, room, seed);
  if (below(12, seed) == 0) {
    pick_field(data, size, seed, &other);
    const bool drops = below(2, seed);
    return splice(data, size, room, (range){picked.start, drops ? picked.value.end : picked.start},
                  data + other.start, drops ? 0 : other.value.end - other.start);
  }
  if (picked.wire_type == VARINT)
    return splice_varint(data, size, room, picked.value, edge_number(seed));
  if (picked.wire_type != DELIMITED) {
    data[picked.value.end - 1 - below(2, seed)] = (uint8_t)rand_r(seed);
    return size;
  }
  size = mutate_part(data, size, room - VARINT_BYTES, seed, &picked.value, mutate_protobuf);
  return splice_varint(data, size, room, (range){picked.after_tag, picked.value.start},
                       picked.value.end - picked.value.start);
}

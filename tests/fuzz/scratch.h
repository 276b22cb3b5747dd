// A temporary folder, for the targets whose input is a file.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The folder itself for "". The text lasts until the next call.
const char* scratch_path(const char* name);
void write_scratch(const char* name, const uint8_t* data, size_t size);

// The input's first line names a file in one of the folders that `folders` matches. This makes the
// scratch folder a copy of that one, with the rest of the input in the file's place. It is false
// if the line names no such file.
bool copy_with_change(const char* folders, const uint8_t* data, size_t size);

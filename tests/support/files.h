// Files, folders and programs. What fails here fails the test.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A path in a folder that starts empty, and is removed with its contents when the test ends.
const char* temp_path(const char* name);
void write_file(const char* path, const void* bytes, size_t size);
// The file's bytes, followed by a zero that `size` does not count. `size` may be NULL.
char* read_file(const char* path, size_t* size);

// Makes that folder in the test's own, with those above it, and gives its path.
const char* temp_folder(const char* name);
// A new folder there whose path has accents, a letter beyond the BMP, spaces, and over 300 bytes.
const char* awkward_folder(void);
// Copies a file, or a folder and its contents, in the place of whatever is at `to`. It gives `to`.
const char* copy_path(const char* from, const char* to);
// The names in a folder, sorted, with a space between them.
const char* names_in(const char* folder);

// Runs a program below the build's folder, which must exit with that status, and gives all that it
// printed. Single quotes group the arguments.
const char* run_built(int expected_status, const char* program, const char* arguments);
// The same for a command of the POSIX shell, in suites that only Linux runs.
const char* run_program(int expected_status, const char* command);

// For the end of a test. False if something stays.
bool remove_temp_folder(void);

# shellcheck shell=bash
# clang-tidy on all C and C++, but for what the bindings generate.
schedule tidy 30 clang-tidy libc++-dev python3-pip

tidy_sources() { sources '*.c' '*.cpp' | grep -vE '^(bindings|subprojects)/' | xargs scripts/tidy.py build; }

# In a batch no source is the main file, which is all that clang-tidy reports on by default.
tidy_sees_into_a_batch() (
  project=$PWD
  rm -rf build/planted && mkdir -p build/planted/{src,build} && cd build/planted || exit
  cp "$project/.clang-tidy" .
  echo 'inline bool same(int x) { return x == x; }' >src/shared.h
  printf '#include "shared.h"\n#include "shared.h"\n' >src/first.cpp
  sed -i '1i #pragma once' src/shared.h
  echo 'double half(int x) { return 1.0 * (x / 2); }' >src/second.cpp
  printf '[{"file": "../src/%s.cpp", "command": "c++ -I../src"},
           {"file": "../src/%s.cpp", "command": "c++ -I../src"}]' first second >build/compile_commands.json
  output=$("$project/scripts/tidy.py" build src/*.cpp) && exit 1
  echo "$output"
  for finding in 'shared.h.*redundant-expression' 'first.cpp.*duplicate-include' \
    'second.cpp.*integer-division' '2 sources in 1 runs'; do
    grep -q "$finding" <<<"$output" || exit
  done
)

stage_tidy() {
  check "clang-tidy reports what is planted in a batch" tidy_sees_into_a_batch
  need_build && check clang-tidy tidy_sources
}

# shellcheck shell=bash
# The public headers, as a user's compiler sees them.
schedule headers 90

# compile_headers COMPILER ARGUMENT...
compile_headers() {
  local header status=0
  for header in include/tenon.h include/tenon/*.h; do
    printf '#include <%s>\n' "${header#include/}"{,} |
      "$@" -Iinclude -Wall -Wextra -Wpedantic -Werror -fsyntax-only - || status=1
  done
  return "$status"
}

# extension.h is for libraries that build on Tenon, and not for programs.
umbrella_is_complete() {
  none "missing from include/tenon.h (left), or not of libtenon (right)" \
    "$(comm -3 <(headers_of tenon | grep -v /extension.h) \
      <(sed -n 's|^#include <\(.*\)>|include/\1|p' include/tenon.h | sort))"
}

life_cycles_take_null() {
  none "without TN_OPTIONAL on its handle" \
    "$(cat include/tenon/*.h | tr -s '\n ' ' ' | grep -oP 'tn_\w+_(retain|destroy)\((?! ?TN_OPTIONAL|\))')"
}

stage_headers() {
  check "headers as C99" compile_headers cc -x c -std=c99 -Wstrict-prototypes
  check "headers as C++" compile_headers c++ -x c++ -std=c++11
  check "tenon.h includes every header of libtenon" umbrella_is_complete
  check "every _retain and _destroy takes NULL" life_cycles_take_null
}

# shellcheck shell=bash
# What the stages of scripts/test share.
# shellcheck disable=SC2154 # scripts/test sets $logs, $state, $no_build and $case_files.

# ---- Sources ----

# sources PATTERN...: the project's files whose names match, without what builds write or download.
sources() {
  local pattern
  for pattern; do
    find . \( -path ./build -o -path ./debian -o -name '.?*' -o -name target -o -name obj \
      -o -path './obj-*' -o -path './subprojects/*' ! -path './subprojects/packagefiles*' \
      \) -prune -o -type f -name "$pattern" -printf '%P\n'
  done | sort
}

# none MESSAGE NAMES: fails, and lists the names, unless there are none.
none() {
  [[ -z $2 ]] || printf '%s\n%s\n' "$2" "^ $1"
  [[ -z $2 ]]
}

# ---- Libraries ----

# The names of each optional library's headers. Library tenon_NAME is built in src/NAME.
declare -A optional_headers=(
  [tenon_onnx]=onnx [tenon_mpi]=group [tenon_segment]=segment
  [tenon_pretrained]="media pretrained tokenizer"
)

project_version() { sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build; }

public_libraries() { printf '%s\n' tenon "${!optional_headers[@]}"; }

# headers_of LIBRARY
headers_of() {
  if [[ $1 == tenon ]]; then
    printf '%s\n' include/tenon/*.h | grep -vxFf <(header_paths "${optional_headers[*]}")
  else
    header_paths "${optional_headers[$1]}"
  fi
}

header_paths() { tr ' ' '\n' <<<"$1" | sed 's|.*|include/tenon/&.h|'; }

# library_file LIBRARY
library_file() { find build/src -name "lib$1.so"; }

# dynamic_symbols --defined-only|--undefined-only FILE...: without versions and version nodes.
dynamic_symbols() {
  nm --dynamic --portability "$@" | awk 'NF > 1 && $2 != "A" { sub(/@.*/, "", $1); print $1 }' |
    sort -u
}

# cmake_client SOURCE_FOLDER BUILD_FOLDER [OPTION...]: builds and runs tests/install/CMakeLists.txt.
cmake_client() {
  cmake -G Ninja -S "$1" -B "$2" "${@:3}" && cmake --build "$2" &&
    ctest --test-dir "$2" --output-on-failure --no-tests=error
}

# ---- Builds and suites ----

# in_folder NAME COMMAND...: runs it in that folder of $work, which it makes.
in_folder() (mkdir -p "$work/$1" && cd "$work/$1" && "${@:2}")

# once NAME COMMAND...: the first stage to ask runs the command, and the others wait for its status.
once() {
  local result=$state/$1.once lock
  shift
  exec {lock}>"$result.lock"
  flock "$lock"
  if [[ ! -f $result ]]; then
    "$@" {lock}>&-
    echo $? >"$result"
  fi
  exec {lock}>&-
  return "$(<"$result")"
}

build_in() {
  $no_build || {
    configure "$@" -Dwerror=true -Dtests=enabled -Dexamples=enabled -Donnx=enabled -Dmpi=enabled \
      -Dsegment=enabled -Ditk=enabled -Dpretrained=enabled &&
      compile "$1"
  }
}

has_nvcc() { PATH=$PATH:/usr/local/cuda/bin command -v nvcc >/dev/null; }

has_avx512() { grep -qsw avx512f /proc/cpuinfo; }

# Builds build/ once, for all the stages that need it. To save time, it has one GPU architecture,
# and only the kernels that this CPU can run.
need_build() {
  local cuda=auto targets=sse4,avx2,avx512
  ! has_nvcc || cuda=enabled
  has_avx512 || targets=sse4,avx2
  once build check "optimised build" build_in build -Dcli=enabled -Dcuda="$cuda" -Dgpu_architectures=90 \
    -Dvector_targets="$targets"
}

use_build() { need_build && export_build_paths; }

# Lets pkg-config and the dynamic loader find the libraries in build/, for the rest of this shell.
export_build_paths() {
  export PKG_CONFIG_PATH=$PWD/build/meson-uninstalled
  export LD_LIBRARY_PATH=$PWD/build/src
  local library
  for library in "${!optional_headers[@]}"; do LD_LIBRARY_PATH+=:$PWD/build/src/${library#tenon_}; done
}

# check_text_examples LANGUAGE SEARCH FINE_TUNE [LAUNCHER]: a binding's two, on a tiny model.
check_text_examples() {
  local folder=tests/data/pretrained/text/embedder
  check "$1 example searches texts" prints "a cat" "${@:4}" "$2" "$folder" "a cat" tea "a cat" rain
  check "$1 example fine-tunes" prints "4 of 4 texts are classified correctly" \
    "${@:4}" "$3" "$folder" "build/bindings/tuned-$1"
}

# prints TEXT COMMAND...
prints() {
  local printed
  printed=$("${@:2}") && echo "$printed" && [[ $printed == "$1" ]]
}

# run_suites FOLDER LABEL. They are listed from their sources, so one that was not built fails.
run_suites() {
  local folder=$1 label=$2 name names log
  # A folder with a build file of its own has its programs in a folder too.
  names=$(sources 'test_*.c' | sed -n 's|^tests/\(.*\)\.c$|\1|p' | while read -r name; do
    [[ -f tests/${name%/*}/meson.build ]] && echo "$name" || echo "${name##*/}"
  done)
  # The limit only ends a hang: beside another stage, a suite may get a third of a core.
  # shellcheck disable=SC2016 # The inner shell expands these.
  CMOCKA_MESSAGE_OUTPUT=TAP xargs -P "$(nproc)" -n 1 \
    bash -c 'timeout 900 "$0/tests/$2" >"$1-${2//\//-}.log" 2>&1; echo $? >"$1-${2//\//-}.status"' \
    "$folder" "$logs/$label" <<<"$names"
  for name in $names; do
    log=$logs/$label-${name//\//-}.log
    report_suite "$label $name" "$log" "$(<"${log%.log}.status")"
  done

  ((${#case_files[@]})) || return 0
  local runner=(timeout 900 "$folder/tests/conformance")
  run_cases "$label conformance" "${runner[@]}" "${case_files[@]}"
  run_cases "$label conformance in CUDA's emulator" \
    env TENON_CUDA_PLUGIN="$PWD/$folder/cuda/libtenon_cuda_emulator.so" \
    "${runner[@]}" --device cuda "${case_files[@]}"
}

# shellcheck shell=bash
# src/os/ compiles for every archive's target. scripts/check-targets runs the suites there.
schedule systems 60 python3-pip

# compiles_for ZIG_TARGET FOLDER...: Zig has every system's headers, so one compiler does for all.
compiles_for() {
  local toolchain folder
  toolchain=$(packaging/toolchain macos-arm64) && mkdir -p build/systems || return
  for folder in "${@:2}"; do
    printf '#include "%s"\n' "$PWD/src/os/$folder"/*.cpp
  done >"build/systems/$1.cpp"
  "$toolchain/ziglang/zig" c++ -target "$1" -std=c++20 -Wall -Wextra -Werror -Isrc \
    -Wno-nullability-completeness -c "build/systems/$1.cpp" -o "build/systems/$1.o"
}

stage_systems() {
  check "src/os compiles for linux-x86_64" compiles_for x86_64-linux-gnu.2.28 posix linux
  check "src/os compiles for linux-aarch64" compiles_for aarch64-linux-gnu.2.28 posix linux
  check "src/os compiles for macos-arm64" compiles_for aarch64-macos.13.0 posix macos
  check "src/os compiles for windows-x86_64" compiles_for x86_64-windows-gnu windows
}

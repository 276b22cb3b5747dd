# shellcheck shell=bash
# Reads the archives of scripts/package. Source it after scripts/checks.sh.

# .NET's name for each target.
declare -A runtime_identifiers=(
  [linux-x86_64]=linux-x64 [linux-aarch64]=linux-arm64 [windows-x86_64]=win-x64
  [macos-arm64]=osx-arm64
)

# archive_file TARGET: the path below the project's root that scripts/package writes.
archive_file() {
  local suffix=tar.xz
  [[ $1 != windows-* ]] || suffix=zip
  echo "build/dist/tenon-$(project_version)-$1.$suffix"
}

# Lists the archives of this version that have been made.
archive_files() {
  local target file
  for target in "${!runtime_identifiers[@]}"; do
    file=$(archive_file "$target")
    [[ ! -f $file ]] || echo "$PWD/$file"
  done
}

# archive_target ARCHIVE, from the name of the file or of its unpacked folder.
archive_target() {
  local target
  for target in "${!runtime_identifiers[@]}"; do
    [[ ! $1 =~ $target(/|\.zip|\.tar\.xz)?$ ]] || { echo "$target" && return; }
  done
  echo "$1: an archive's name ends in one of ${!runtime_identifiers[*]}" >&2
  return 1
}

# unpack_archive ARCHIVE FOLDER: prints where its contents are. A folder is unpacked already.
unpack_archive() {
  local name=${1##*/} unpacked=$1 version
  [[ -e $1 ]] || { echo "There is no archive $1" >&2 && return 1; }
  if [[ -f $1 && $1 == *.zip ]]; then
    unpacked=$2/${name%.zip}
    python3 -m zipfile --extract "$1" "$2" || return
  elif [[ -f $1 ]]; then
    unpacked=$2/${name%.tar.xz}
    tar --extract --file "$1" --directory "$2" || return
  fi
  # A binding calls functions that an earlier release lacks.
  version=$(sed -n 's/^Version: \([0-9.]*\).*/\1/p' "$unpacked/lib/pkgconfig/tenon.pc")
  if [[ $version != "$(project_version)" ]]; then
    echo "$1 holds ${version:-no version} of Tenon, expected $(project_version)" >&2
    return 1
  fi
  echo "$unpacked"
}

# copy_shared_libraries UNPACKED FOLDER: what a program loads, without the linker's links.
copy_shared_libraries() {
  mkdir -p "$2" && find "$1/" -maxdepth 2 -type f -regex '.*\.\(so[.0-9]*\|dylib\|dll\)' \
    -exec install --mode 644 --target-directory "$2" {} +
}

# copy_licenses UNPACKED FOLDER
copy_licenses() { mkdir -p "$2" && cp -r "$1/share/licenses/." "$2"; }

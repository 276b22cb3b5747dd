# shellcheck shell=bash
# Formatters and linters, but for clang-tidy and those of the bindings' own languages.
schedule style 80 clang-format shellcheck flake8 mypy

# scripts_for PATTERN INTERPRETER: the files of that name, and those that start with that #! line.
scripts_for() {
  { sources "$1" && grep -rlIE "^#!.*\b$2" scripts packaging .ci tests bindings/generate; } | sort -u
}

# on_files LIST COMMAND...
on_files() { xargs --no-run-if-empty "${@:2}" <<<"$1"; }

# Each folder is a program of its own, and two of them may have modules of the same name.
check_types() {
  local folder status=0
  for folder in $(xargs dirname <<<"$1" | cut -d / -f 1-2 | sort -u); do
    on_files "$(grep "^$folder/" <<<"$1")" mypy --strict --cache-dir build/mypy || status=1
  done
  return "$status"
}

stage_style() {
  local python
  python=$(scripts_for '*.py' python)
  check clang-format on_files "$(sources '*.c' '*.cpp' '*.h')" clang-format --dry-run --Werror
  check shellcheck on_files "$(scripts_for '*.sh' '(ba)?sh')" shellcheck --external-sources
  check flake8 on_files "$python" flake8
  # The comparisons with PyTorch are tests, and call the library through names made at run time.
  check mypy check_types "$(grep -v ^tests/pytorch/ <<<"$python")"
}

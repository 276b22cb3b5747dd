# shellcheck shell=bash
# Each fuzz target runs its seeds on the optimised build, and then mutates them briefly. No coverage
# tells the seeds apart there, so all are kept.
schedule fuzz 60 clang libclang-rt-dev llvm make python3

stage_fuzz() {
  local source target
  need_build || return
  check "fuzz targets build" make --jobs "$(nproc)" --file tests/fuzz/Makefile QUICK=1 || return
  for source in tests/fuzz/fuzz_*.c; do
    target=${source##*_}
    check "fuzz ${target%.c}" scripts/fuzz --from build/fuzz-quick "${target%.c}" 2 \
      -seed=1 -keep_seed=1
  done
}

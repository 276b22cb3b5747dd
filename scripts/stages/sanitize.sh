# shellcheck shell=bash
# The suites again, under AddressSanitizer, LeakSanitizer and UBSan.
schedule sanitize 20

# Instrumented kernels are slow to compile. So only the portable and the widest ones are built.
# UBSan's checks of each pointer double the time, and ASan catches most of what they would.
need_sanitized_build() {
  local widest=avx2 flags='-fno-sanitize-recover=all'
  [[ -n ${TENON_TEST_THOROUGH-} ]] || flags+=' -fno-sanitize=null,alignment,vptr,object-size,pointer-overflow'
  ! has_avx512 || widest=avx512
  once sanitized-build check "sanitized build" build_in build/sanitize -Db_sanitize=address,undefined \
    -Doptimization=0 -Dcli=disabled -Dvector_targets="$widest" -Dcpp_args="$flags"
}

stage_sanitize() {
  need_sanitized_build || return
  # Tests ask for more memory than exists, and expect an error.
  ASAN_OPTIONS=allocator_may_return_null=1 UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
    run_suites build/sanitize sanitized
}

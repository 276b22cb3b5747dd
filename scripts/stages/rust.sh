# shellcheck shell=bash
# The Rust binding, with the machine's toolchain or else Debian's.
rust_packages=()
if ! cargo clippy --version &>/dev/null || ! rustfmt --version &>/dev/null; then
  rust_packages=(rustc cargo rustfmt rust-clippy)
fi
schedule rust 40 "${rust_packages[@]}"

# The other features need an archive, so scripts/check-install has them.
rust_features=--features=onnx,mpi,segment,pretrained

rust_cargo() {
  TENON_DIR='' CARGO_TARGET_DIR=$PWD/build/bindings/rust CARGO_INCREMENTAL=0 \
    cargo "$1" --manifest-path bindings/rust/Cargo.toml "${@:2}"
}

# The tests share these features, and so the compiled crates.
rust_build_exchange() {
  rust_cargo build --locked "$rust_features" --examples &&
    ln -sf debug/examples/exchange build/bindings/rust/exchange
}

rust_tests() {
  local log status counts
  log=$(log_for "Rust tests")
  rust_cargo test --locked "$rust_features" --no-fail-fast >"$log" 2>&1
  status=$?
  read -ra counts < <(awk '/^test result:/ { good += $4; bad += $6; left_out += $8 }
    END { print good + 0, bad + 0, left_out + 0 }' "$log")
  report "Rust tests" "$log" "$status" "${counts[@]}"
}

rust_docs() {
  RUSTDOCFLAGS='-D warnings' rust_cargo doc --no-deps "$rust_features" --package tenon
}

# With no features it must build where pkg-config knows neither optional library.
rust_core_alone() {
  local folder=$PWD/build/bindings/rust/core-only
  mkdir -p "$folder" && cp build/meson-uninstalled/tenon-uninstalled.pc "$folder" &&
    PKG_CONFIG_PATH=$folder rust_cargo clippy -- -D warnings
}

rust_two_ranks() {
  local said
  said=$(tests/mpi/launch 2 --timeout 120 build/bindings/rust/debug/examples/distributed) &&
    grep -x '2 ranks follow one process' <<<"$said"
}

stage_rust() {
  use_build || return
  check rustfmt rust_cargo fmt --all --check
  check "Rust examples build" once rust_exchange rust_build_exchange || return
  rust_tests
  check "Rust example" build/bindings/rust/debug/examples/train build/bindings/rust/model.safetensors
  check_text_examples Rust build/bindings/rust/debug/examples/{search,fine_tune}
  check "Rust under mpirun" rust_two_ranks
  check clippy rust_cargo clippy "$rust_features" --all-targets -- -D warnings
  check rustdoc rust_docs
  check "Rust without the optional libraries" rust_core_alone
}

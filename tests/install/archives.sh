# shellcheck shell=bash
# The checks of `scripts/check-install archives`. Each builds an application in the current folder,
# as docs/guides/shipping.md describes, leaves what would be shipped in app/, and runs that.
# shellcheck disable=SC2154 # scripts/check-install sets $work, $repository and $url.

# use_target TARGET: sets $TENON_DIR, $CC and how run_app runs a program.
use_target() {
  local file toolchain
  target=$1
  file=$(archive_file "$target")
  [[ -f $file ]] || scripts/package "$target" || return
  toolchain=$(packaging/toolchain "$target") || return
  TENON_DIR=$(unpack_archive "$file" "$work") || return
  sysroot=$toolchain/x86_64-conda-linux-gnu/sysroot
  if [[ $target == windows-* ]]; then
    CC=$toolchain/bin/x86_64-w64-mingw32-gcc exe=.exe
  else
    CC=$toolchain/bin/x86_64-conda-linux-gnu-gcc exe=
  fi
  PKG_CONFIG_LIBDIR=$TENON_DIR/lib/pkgconfig
}

# run_app PROGRAM [ARGUMENT...]: the program's path is relative to app/, where it starts.
run_app() {
  # y = LeakyRelu(LeakyRelu(x, 0.5), 0.25)
  cp "$repository/tests/data/onnx/defaults.onnx" app/model.onnx || return
  if [[ $target == windows-* ]]; then
    (cd app && WINEDEBUG=-all LC_ALL=C.UTF-8 timeout 120 wine "./$1$exe" "${@:2}") | tr -d '\r'
  else
    timeout 120 "$repository/tests/install/bare-root" "$sysroot" app "./$1" "${@:2}"
  fi
}

# app_works PROGRAM [ARGUMENT...], for the programs in tests/install/app.
app_works() {
  local saved='app/modèle 模型.safetensors'
  rm -f "$saved"
  run_app "$@" | diff - "$repository/tests/install/app/expected.txt" && ls "$saved"
}

# ---- C and the command ----

# build_c PKG_CONFIG_SUFFIX [FLAG...]
build_c() {
  local flags
  read -ra flags < <(pkg-config --cflags --libs tenon{-onnx,-segment,-pretrained,}"$1")
  mkdir app && "$CC" -std=c99 -Wall -Wextra -Werror "$repository/tests/install/app/app.c" \
    "${flags[@]}" "${@:2}" -o "app/main$exe"
}

c_shared() {
  build_c "" -Wl,-rpath,\$ORIGIN && copy_shared_libraries "$TENON_DIR" app && app_works main
}

# It also shows that the program has used this OpenBLAS, and no other.
c_without_openblas() {
  local said
  rm app/*tenon_openblas* && ! said=$(run_app main 2>&1) && echo "$said" &&
    [[ $said == *'cannot load OpenBLAS'* ]]
}

# Only Linux has OpenBLAS in the static libraries.
static_app_works() {
  [[ $target != windows-* ]] || cp "$TENON_DIR/bin/tenon_openblas.dll" app && app_works main
}

c_static() { build_c -static && static_app_works; }

cmake_with_archive() {
  cp "$repository"/tests/install/app/{CMakeLists.txt,app.c} . &&
    cmake -G Ninja -B build -DCMAKE_PREFIX_PATH="$TENON_DIR" -DCMAKE_C_COMPILER="$CC" &&
    cmake --build build && cmake --install build --prefix app && app_works bin/shared &&
    rm -r app/lib && app_works bin/static
}

# With the machine's own compiler, so the programs need its C library.
c_guide() {
  local commands
  commands=$(cd "$repository" &&
    python3 -B docs/check_pages.py commands docs/guides/shipping-c.md first_model.c) &&
    cp "$repository/examples/first_model.c" . && export TENON_DIR &&
    bash -exo pipefail -c "$commands" && ./first_model && app/first_model
}

the_command() {
  local header="{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}"
  mkdir -p app/{bin,lib} && cp "$TENON_DIR/bin/tenon$exe" app/bin || return
  copy_shared_libraries "$TENON_DIR" "app/$([[ $exe ]] && echo bin || echo lib)" || return
  # The array (-8, 3).
  printf '\x93NUMPY\1\0\x76\0%-117s\n\0\0\0\xc1\0\0\x40\x40' "$header" >app/entrée.npy
  run_app bin/tenon info &&
    run_app bin/tenon convert model.onnx 'modèle 模型.safetensors' &&
    run_app bin/tenon run 'modèle 模型.safetensors' --input entrée.npy --output résultat.npy &&
    [[ $(tail -c 8 app/résultat.npy | od -An -t f4 | xargs) == '-1 3' ]]
}

# ---- Rust and Go ----

# build_rust FEATURE...
build_rust() {
  [[ -f Cargo.toml ]] || {
    cargo init --name main --vcs none --edition 2021 &&
      echo "tenon = { git = \"$url\" }" >>Cargo.toml &&
      cp "$repository/tests/install/app/main.rs" src
  } || return
  TENON_DIR=$TENON_DIR CARGO_HOME=$work/cargo CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=$CC \
    CARGO_PROFILE_DEV_DEBUG=false PKG_CONFIG=false \
    cargo build --features "$(printf 'tenon/%s ' onnx segment pretrained "$@")" &&
    rm -rf app && install -D target/debug/main app/main
}

rust_static() { build_rust static && static_app_works; }

rust_shared() {
  build_rust && copy_shared_libraries "$TENON_DIR" app &&
    patchelf --set-rpath \$ORIGIN app/main && app_works main
}

# Go's cache does not notice a change in what pkg-config prints, so this has one of its own.
go_static() {
  cp "$repository/tests/install/app/main.go" . && go mod init app &&
    go mod edit -require tenon.invalid/tenon@v0.0.0 \
      -replace "tenon.invalid/tenon=$repository/bindings/go" &&
    GOOS=${target%-*} CGO_ENABLED=1 CC=$CC CGO_CFLAGS=-O0 GOGC=400 GOPROXY=off \
      GOCACHE=$work/go-cache go build -tags tenon_static -ldflags=-w -o "app/main$exe" . &&
    static_app_works
}

# ---- C# and Java ----

# add_to_system CONDA_ENVIRONMENT LIBRARY...: what a run time itself needs beside the C library.
add_to_system() { mkdir app/system && (cd "$1/lib" && cp "${@:2}" "$OLDPWD/app/system"); }

# publish_csharp FOLDER [OPTION...]
publish_csharp() {
  cp "$repository"/tests/install/{app/Program.cs,Client.csproj} . &&
    NUGET_PACKAGES=$work/archives/nuget-cache "$repository/scripts/dotnet" publish --output "$@" \
      --source "$repository/build/dist" -p:InvariantGlobalization=true
}

# csharp_runs FOLDER, on the run time without the SDK.
csharp_runs() {
  local from to=app/dotnet
  from=$("$repository/scripts/conda-environment" dotnet) && rm -rf app &&
    mkdir -p $to/shared && cp -r "$1" app/published &&
    cp -r "$from"/lib/dotnet/{dotnet,host} $to &&
    cp -r "$from/lib/dotnet/shared/Microsoft.NETCore.App" $to/shared &&
    add_to_system "$from" libstdc++.so.6 libgcc_s.so.1 &&
    app_works dotnet/dotnet published/Client.dll
}

csharp_portable() { publish_csharp portable && csharp_runs portable; }

csharp_for_linux() { publish_csharp linux --runtime linux-x64 && csharp_runs linux; }

csharp_for_windows() {
  publish_csharp windows --runtime win-x64 -p:UseAppHost=false &&
    ls windows/tenon{,_onnx,_openblas}.dll &&
    none "are one name to Windows" "$(find windows | sort --ignore-case | uniq -di)"
}

java_from_jar() {
  local jdk=$repository/scripts/jdk from
  from=$("$repository/scripts/conda-environment" java) &&
    install -D "$repository/build/dist/tenon-$version.jar" app/tenon.jar &&
    "$jdk" javac -encoding UTF-8 -cp app/tenon.jar -d app \
      "$repository/tests/install/app/App.java" &&
    JAVA_HOME='' "$jdk" jlink --add-modules java.base --output app/jvm &&
    add_to_system "$from" libstdc++.so.6 libgcc_s.so.1 libz.so.1 &&
    app_works jvm/bin/java --enable-native-access=ALL-UNNAMED -cp tenon.jar:. App
}

# ---- All ----

# check_app NAME FOLDER FUNCTION
check_app() {
  local parent=archives/linux
  [[ $target != windows-* ]] || parent='archives/à côté de Windows'
  check "$target: $1" in_folder "$parent/$2" "$3"
}

check_c_and_go() {
  check_app "the command" command the_command
  check_app "C, with the shared libraries" c c_shared &&
    check_app "C names OpenBLAS if that is left out" c c_without_openblas
  check_app "C, linked statically" c-static c_static
  check_app "Go, linked statically" go go_static
}

check_archives() {
  local target sysroot exe CC TENON_DIR version archives
  local -x PKG_CONFIG_LIBDIR
  version=$(project_version)
  check "the archive for Windows" use_target windows-x86_64 && check_c_and_go
  check "the archive for Linux" use_target linux-x86_64 || return
  check_c_and_go
  check_app "the shipping guide's commands for C" guide c_guide
  check_app "a CMake project" cmake cmake_with_archive
  check_app "Rust, linked statically" rust rust_static
  check_app "Rust, with the shared libraries" rust rust_shared

  mapfile -t archives < <(archive_files)
  check "the NuGet package and the jar" "$repository/scripts/package-bindings" "${archives[@]}" ||
    return
  check_app "C#, published for any system" csharp csharp_portable
  check_app "C#, published for Linux" csharp csharp_for_linux
  check_app "C#, published for Windows but not run" csharp csharp_for_windows
  check_app "Java, from the jar" java java_from_jar
}

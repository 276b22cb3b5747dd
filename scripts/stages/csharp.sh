# shellcheck shell=bash
# The C# binding. Its build runs the SDK's analyzers and formatting rules, with warnings as errors.
schedule csharp 40

csharp_out=$PWD/build/bindings/csharp

# csharp_dotnet build|pack PROJECT [ARGUMENT...]. The compiler ends too soon to gain from
# optimising its own code, or from a collector with threads.
csharp_dotnet() {
  DOTNET_TC_CallCounting=0 DOTNET_gcServer=0 DOTNET_gcConcurrent=0 \
    scripts/dotnet "$1" "bindings/csharp/$2" --configuration Release -maxCpuCount:1 "${@:3}"
}

csharp_build_exchange() {
  csharp_dotnet build Tenon.sln -warnaserror --no-incremental || return
  printf '#!/usr/bin/env bash\nexec %q %q exchange "$@"\n' \
    "$PWD/scripts/dotnet" "$csharp_out/bin/Tenon.Tests/release/Tenon.Tests.dll" >"$csharp_out/exchange"
  chmod +x "$csharp_out/exchange"
}

csharp_packs() {
  rm -rf "$csharp_out/package"
  csharp_dotnet pack Tenon --no-build &&
    python3 -m zipfile --list "$csharp_out/package/release/Tenon.$(pkg-config --modversion tenon).nupkg" |
    grep -F lib/net8.0/Tenon.Managed.xml
}

stage_csharp() {
  local tests=(scripts/dotnet "$csharp_out/bin/Tenon.Tests/release/Tenon.Tests.dll") log
  use_build || return
  check "C# builds, with analyzers and format rules" once csharp_exchange csharp_build_exchange || return
  log=$(log_for "C# tests")
  timeout 300 "${tests[@]}" >"$log" 2>&1
  report_suite "C# tests" "$log" $?
  check "C# example" scripts/dotnet "$csharp_out/bin/Example/release/Example.dll" "$csharp_out/example.safetensors"
  check_text_examples "C#" "$csharp_out/bin/Search/release/Search.dll" \
    "$csharp_out/bin/FineTune/release/FineTune.dll" scripts/dotnet
  check "C# group of two ranks" tests/mpi/launch 2 --timeout 120 "${tests[@]}" group "$csharp_out"
  check "C# package has the library's version" csharp_packs
}

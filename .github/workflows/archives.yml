# Cross-compiles the archives and their suites on Debian, and runs the suites on the real systems.
name: Archives

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        target: [linux-x86_64, linux-aarch64, windows-x86_64, macos-arm64]
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Install what the checkout and micromamba need
        run: apt-get update && apt-get install --yes --no-install-recommends bzip2 ca-certificates git xz-utils
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Make the archive and the suites
        run: scripts/check-targets --no-run "$TARGET"
      # An artifact keeps neither links nor the permission to run a file.
      - name: Pack the suites
        run: tar -czf suites.tar.gz "build/suites/$TARGET"
      - uses: actions/upload-artifact@v4
        with:
          name: tenon-${{ matrix.target }}
          path: |
            build/dist/*.tar.xz
            build/dist/*.zip
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: suites-${{ matrix.target }}
          path: suites.tar.gz
          retention-days: 3
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: build-logs-${{ matrix.target }}
          path: build/logs

  test:
    needs: build
    # One target that fails to build must not keep the others from running.
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: linux-x86_64, system: ubuntu-24.04 }
          - { target: linux-aarch64, system: ubuntu-24.04-arm }
          - { target: windows-x86_64, system: windows-2022 }
          - { target: macos-arm64, system: macos-14 }
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - name: Keep the scripts' line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install the GNU tools that the script uses
        if: runner.os == 'macOS'
        run: |
          brew install bash coreutils
          echo "$(brew --prefix coreutils)/libexec/gnubin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v4
        with:
          name: suites-${{ matrix.target }}
      - name: Unpack the suites
        run: tar -xzf suites.tar.gz
      - name: Run the suites
        run: scripts/check-targets --no-build "$TARGET"
      # With /MT the client has a C run time of its own, which shares nothing with the DLL's.
      - name: Build a client of the DLL with MSVC, and run it
        if: ${{ !cancelled() && runner.os == 'Windows' }}
        shell: cmd
        working-directory: build/suites/windows-x86_64
        run: |
          for /f "usebackq delims=" %%i in (`vswhere -latest -property installationPath`) do set "STUDIO=%%i"
          call "%STUDIO%\VC\Auxiliary\Build\vcvars64.bat" || exit /b 1
          cl /nologo /std:c11 /W3 /MT /Iinclude "%GITHUB_WORKSPACE%\examples\first_model.c" lib\tenon.lib /Fe:bin\first_model.exe || exit /b 1
          bin\first_model.exe
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: test-logs-${{ matrix.target }}
          path: build/logs

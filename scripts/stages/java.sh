# shellcheck shell=bash
# The Java binding, on the JDK of scripts/jdk.
schedule java 40

java_out=$PWD/build/bindings/java
# A few seconds are too few to gain from the optimising compiler, or from a collector with threads.
java_options=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC --enable-native-access=ALL-UNNAMED)
java_run=("$PWD/scripts/jdk" java "${java_options[@]}" -cp "$java_out/tenon.jar:$java_out/programs")

java_build_exchange() {
  # The missing comments are those of each parameter: a function's comment covers them.
  scripts/java-jar -Werror -Xlint:all -Xdoclint:all,-missing && rm -rf "$java_out/programs" &&
    scripts/jdk javac -J-XX:TieredStopAtLevel=1 --release 22 -Werror -Xlint:all \
      -cp "$java_out/tenon.jar" -d "$java_out/programs" bindings/java/{examples,tests}/*.java || return
  printf '#!/usr/bin/env bash\nexec %s Exchange "$@"\n' "${java_run[*]@Q}" >"$java_out/exchange"
  chmod +x "$java_out/exchange"
}

# java_lint TOOL [OPTION...], on what is written by hand.
java_lint() {
  JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC" \
    scripts/jdk "$@" bindings/java/{examples,tests,src/main/java/tenon}/*.java
}

java_tests() {
  local log
  log=$(log_for "Java tests")
  # shellcheck disable=SC2046 # Class names have no spaces.
  timeout 300 "${java_run[@]}" RunTests $(basename -s .java bindings/java/tests/*Tests.java |
    grep -vx RunTests) >"$log" 2>&1
  report_suite "Java tests" "$log" $?
}

# The tutorial's commands, in an empty folder.
java_follow_tutorial() (
  local commands
  export TENON=$PWD
  commands=$(python3 -B docs/check_pages.py commands docs/tutorials/java.md Train.java) || exit
  rm -rf "$java_out/empty" && mkdir "$java_out/empty" && cd "$java_out/empty" &&
    "$TENON/scripts/jdk" bash -eo pipefail -c "$commands" | grep -E 'says 1\.[45][0-9]$'
)

# java_bundle_job CACHE FOLDER: with that cache, the jar's libraries load from below FOLDER.
java_bundle_job() {
  scripts/jdk env -u LD_LIBRARY_PATH XDG_CACHE_HOME="$1" java "${java_options[@]}" \
    -Djava.io.tmpdir="$java_out/bundle/tmp" -cp "$java_out/bundle/tenon.jar:$java_out/programs" \
    BundleJob "$2"
}

# The build stands in for an archive. scripts/check-install runs the jar with a real one.
java_bundle_runs() {
  local folder=$java_out/bundle archive
  archive=$folder/linux-$(uname -m)
  rm -rf "$folder" && mkdir -p "$folder/tmp" "$archive"/{lib/pkgconfig,share/licenses} &&
    cp build/src/libtenon.so.1 build/src/onnx/libtenon_onnx.so.1 "$archive/lib" &&
    cp build/meson-private/tenon.pc "$archive/lib/pkgconfig" &&
    cp "$java_out/tenon.jar" "$folder" && scripts/java-bundle "$folder/tenon.jar" "$archive" &&
    java_bundle_job "$folder/cache" "$folder/cache"
}

java_bundle_mends_its_cache() {
  local cache=$java_out/bundle/cache
  truncate --size 100 "$cache"/tenon-java/*/libtenon.so.1 && java_bundle_job "$cache" "$cache"
}

java_bundle_avoids_a_shared_cache() {
  local folder=$java_out/bundle
  chmod a+w "$folder/cache/tenon-java" && java_bundle_job "$folder/cache" "$folder/tmp" &&
    none "left behind" "$(ls "$folder/tmp")"
}

java_names_a_missing_library() {
  local said
  ! said=$("${java_run[@]}" -Dtenon.library.path="$java_out/programs" Train 2>&1) &&
    grep -F "Cannot load libtenon.so.1, or a library that it needs, from $java_out/programs" <<<"$said"
}

stage_java() {
  check google-java-format java_lint google-java-format --dry-run --set-exit-if-changed
  check checkstyle java_lint checkstyle -c bindings/java/checkstyle.xml
  check "the POM has the library's version" grep -Fx "  <version>$(project_version)</version>" \
    bindings/java/pom.xml
  check "Java builds without a warning" once java_exchange java_build_exchange || return
  use_build || return
  java_tests
  check "Java's memory is flat over 100,000 steps" \
    "${java_run[@]}" -Xms32m -Xmx32m -XX:+AlwaysPreTouch FlatMemory
  check "the Java tutorial works in an empty folder" java_follow_tutorial
  check "Java example with its own module" prints "inside: true, false" "${java_run[@]}" OwnModule
  check_text_examples Java Search FineTune "${java_run[@]}"
  check "Java group of two ranks" tests/mpi/launch 2 --timeout 120 "${java_run[@]}" GroupJob
  check "Java names a missing library" java_names_a_missing_library
  check "a jar carries the libraries" java_bundle_runs || return
  check "a jar mends its cache" java_bundle_mends_its_cache
  check "a jar avoids a cache that others can write" java_bundle_avoids_a_shared_cache
}

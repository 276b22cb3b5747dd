# shellcheck shell=bash
# The manual: Doxygen, the pages' snippets, links and figures, and the programs that they quote.
schedule manual 60 doxygen python3

manual_program_runs() {
  (cd build/manual && "../examples/$1" "${@:2}")
}

# manual_follow PAGE: runs the page's commands that build first_model.c, in an empty folder.
manual_follow() (
  local commands
  commands=$(python3 -B docs/check_pages.py commands "$1" first_model.c) || exit
  rm -rf build/manual/empty && mkdir build/manual/empty &&
    cp examples/first_model.c build/manual/empty && cd build/manual/empty &&
    bash -exo pipefail -c "$commands"
)

stage_manual() {
  local folders=$PWD/tests/data/pretrained/text
  mkdir -p build/manual
  check "Doxygen builds the manual without a warning" python3 docs/make_manual.py build/manual
  check "the pages' links resolve" python3 -B docs/check_pages.py links
  check "the chart and the README have the performance page's figures" \
    python3 -B docs/check_pages.py figures
  use_build || return
  check "every snippet is compiled" python3 -B docs/check_pages.py snippets
  check "the README's loop runs" manual_program_runs regression
  check "the C tutorial works in an empty folder" manual_follow docs/tutorials/c.md
  check "the guides' code runs" manual_program_runs guides
  check "the search guide's program finds a text" grep -E '^ +1\.00 .* a cat$' \
    <(manual_program_runs search "$folders/embedder" "$folders/reranker" "a cat" tea "a cat" rain)
  check "the generation guide's program runs" manual_program_runs generate "$folders/chat" hello
}

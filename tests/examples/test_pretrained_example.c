// The examples that open Hugging Face folders, run on tiny ones.
#include <stdlib.h>
#include <string.h>

#include "support/test.h"

#define DATA(name) "'" TEST_DATA "/pretrained/" name "' "

static const char* example(int status, const char* name, const char* arguments) {
  return run_built(status, format_text("examples/%s", name), arguments);
}

static void classify_names_the_likeliest(void) {
  ASSERT_CONTAINS(example(0, "classify", DATA("media/vit") DATA("media/images/large.png")),
                  " 97.3%  oak\n  2.2%  elm\n  0.4%  ash\n");
  ASSERT_CONTAINS(example(1, "classify", DATA("media/vit") "absent.jpg"), "absent.jpg");
}

static void transcribe_times_its_segments(void) {
  ASSERT_CONTAINS(example(0, "transcribe", DATA("media/whisper") DATA("media/sounds/long.flac")),
                  "  0.78 to   0.98");
}

static void minilm_compares_sentences(void) {
  const char* path = temp_path("rows.npy");
  const char* arguments =
      format_text("%s --save-embeddings '%s' cat dog cat", DATA("text/embedder"), path);
  ASSERT_CONTAINS(example(0, "minilm", arguments), "  dog\n 1.0000  cat\n");
  ASSERT_CONTAINS(read_file(path, NULL) + 10, "(3, ");
  ASSERT_CONTAINS(example(1, "minilm", DATA("text/embedder")), "usage");
}

static double loss_at(const char* printed, const char* step) {
  ASSERT_CONTAINS(printed, step);
  return strtod(strstr(printed, step) + strlen(step), NULL);
}

static void fine_tune_learns_and_saves(void) {
  const char* printed = example(
      0, "fine_tune", format_text("%s '%s' soup", DATA("text/embedder"), temp_path("tuned")));
  assert_true(loss_at(printed, "step 30: loss") < loss_at(printed, "step 10: loss"));
  ASSERT_CONTAINS(printed, "  soup\n");
  ASSERT_CONTAINS(read_file(temp_path("tuned/config.json"), NULL), "travel");
}

static void chat_answers(void) {
  assert_true(strlen(example(0, "chat", DATA("text/chat") "hello")) > 1);
  ASSERT_CONTAINS(example(1, "chat", DATA("text/embedder") "hello"), "cannot");
}

TEST_MAIN(TEST(classify_names_the_likeliest), TEST(transcribe_times_its_segments),
          TEST(minilm_compares_sentences), TEST(fine_tune_learns_and_saves), TEST(chat_answers))

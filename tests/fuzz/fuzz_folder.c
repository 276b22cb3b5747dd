// The configuration files of a model's or an adapter's folder. The first line names a file among
// the fixtures, and the rest takes its place in a copy of that folder.
#include <tenon/media.h>
#include <unistd.h>

#include "harness.h"
#include "mutate.h"
#include "scratch.h"

MUTATE_WITH(mutate_text(data, size, room, seed))

static void run_tasks(const tn_pretrained* model, const char* const* texts) {
  TRY(tensor, tn_pretrained_embed(model, texts, 2, NULL, OUT));
  TRY(tensor, tn_pretrained_classify(model, texts, 2, texts, 2, NULL, OUT));
  tn_generation* generation = TRY(generation, tn_generation_create(model, texts[0], NULL, OUT));
  for (int i = 0; generation && i < 2; ++i) TRY(string, tn_generation_next(generation, NULL, OUT));
  tn_tensor* image = small_input((const int64_t[]){5, 7, 3}, 3, TN_UINT8);
  TRY(tensor, tn_pretrained_classify_images(model, &image, 1, NULL, OUT));
  const tn_tensor* sound = small_input((const int64_t[]){800}, 1, TN_FLOAT32);
  TRY(transcript, tn_pretrained_transcribe(model, sound, 16000, NULL, true, NULL, OUT));
}

static tn_pretrained* open_copy(void) {
  if (access(scratch_path("adapter_config.json"), F_OK) != 0)
    return TRY(pretrained, tn_pretrained_open(scratch_path(""), NULL, OUT));
  tn_pretrained* base =
      MUST(pretrained, tn_pretrained_open("tests/data/pretrained/text/classifier", NULL, OUT));
  return passes(tn_pretrained_load_lora(base, scratch_path(""))) ? base : NULL;
}

void run_target(const uint8_t* data, size_t size) {
  if (!copy_with_change("tests/data/pretrained/*/*", data, size)) return;
  const char* const roles[] = {"system", "user"};
  const char* const texts[] = {"the cat", "A naïve <s> 中"};
  const tn_tokenizer* tokenizer = TRY(tokenizer, tn_tokenizer_load(scratch_path(""), OUT));
  TRY(ints, tn_tokenizer_encode_chat(tokenizer, roles, 2, texts, 2, true, OUT));
  TRY(encoding, tn_tokenizer_encode_pair(tokenizer, texts[0], texts[1], true, OUT));
  const tn_pretrained* model = open_copy();
  if (model) run_tasks(model, texts);
}

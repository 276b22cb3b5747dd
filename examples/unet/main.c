// Trains a 3D U-Net to find the brain in a head MRI, saves it, opens it again and scores it on a
// part of the head that it has not seen. docs/tutorials/unet.md explains the recipe.
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <tenon.h>
#include <tenon/segment.h>
#include <unistd.h>

#include "models/unet.h"
#include "support/example.h"
#include "unet/team.h"

#define TEMPLATES "/usr/share/mricron/templates/"

static const char kUsage[] =
    "usage: unet [--steps N] [--patch N] [--seed N] [--output FOLDER] [IMAGE MASK]\n"
    "  IMAGE MASK       NIfTI volumes on one grid; the brain is where MASK is above 0\n"
    "                   (default: ch2.nii.gz and ch2bet.nii.gz of Debian's mricron-data)\n"
    "  --steps N        training steps (default: 600)\n"
    "  --patch N        the side of a training patch in voxels, a multiple of 16 (default: 64)\n"
    "  --seed N         the seed of the weights and the patches (default: 0)\n"
    "  --output FOLDER  where to write unet.safetensors and unet.png (default: .)\n"
    "Under mpirun or srun, each rank trains on patches of its own.";

// Volumes here are (C, k, j, i). In a standard orientation, j runs from back to front.
enum { kSplitAxis = 2, kBatch = 4, kSizeMultiple = 16, kWindow = 256 };
static const double kHeldOutShare = 0.355;
static const double kLearningRate = 3e-3;

typedef struct {
  const char *image, *mask, *output;
  int64_t steps, patch, seed;
} settings;

static int64_t size_of(const tn_tensor* tensor, int64_t dim) {
  int64_t size;
  CHECK(tn_tensor_size(tensor, dim, &size));
  return size;
}

static double item_of(const tn_tensor* tensor) {
  double value;
  CHECK(tn_tensor_item(tensor, &value));
  return value;
}

static tn_tensor* part(tn_scope* scope, tn_tensor* x, int64_t dim, int64_t start, int64_t end) {
  KEEP(scope, x, tn_slice(x, dim, start, end, 1, &x));
  return x;
}

// ---- Data ----

static tn_tensor* voxels_of(tn_scope* scope, const tn_volume* volume) {
  tn_tensor* x;
  KEEP(scope, x, tn_volume_voxels(volume, &x));
  return x;
}

static bool has_any(tn_scope* scope, tn_tensor* x) {
  KEEP(scope, x, tn_any(x, NULL, 0, false, &x));
  return item_of(x) != 0;
}

// Even the mean and the deviation come from the training slices alone.
static tn_tensor* standardize(tn_scope* scope, tn_tensor* image, int64_t split) {
  KEEP(scope, image, tn_tensor_to_dtype(image, TN_FLOAT32, &image));
  tn_tensor *seen = part(scope, image, kSplitAxis, 0, split), *mean, *deviation;
  KEEP(scope, mean, tn_mean(seen, NULL, 0, false, &mean));
  KEEP(scope, deviation, tn_std(seen, NULL, 0, 0, false, &deviation));
  if (!(item_of(deviation) > 0)) die("the image is blank or NaN in the slices used for training");
  KEEP(scope, image, tn_sub(image, mean, &image));
  KEEP(scope, image, tn_div(image, deviation, &image));
  return image;
}

// ---- The model ----

// The U-Net works at half the resolution, where it sees eight times the volume for the same work.
static tn_module* create_model(tn_scope* scope) {
  tn_avg_pool_options* halve;
  tn_upsample_options* enlarge;
  tn_module *layers[3], *model;
  KEEP(scope, halve, tn_avg_pool3d_options_create(INTS(2), &halve));
  KEEP(scope, layers[0], tn_avg_pool_create(halve, &layers[0]));
  layers[1] = unet_create(INTS(16, 32, 64, 128), NULL);
  CHECK(tn_scope_adopt(scope, layers[1]));
  KEEP(scope, enlarge, tn_upsample_options_create(&enlarge));
  CHECK(tn_upsample_options_set_scale_factor(enlarge, (double[]){2}, 1));
  CHECK(tn_upsample_options_set_mode(enlarge, TN_UPSAMPLE_MODE_TRILINEAR));
  KEEP(scope, layers[2], tn_upsample_create(enlarge, &layers[2]));
  KEEP(scope, model, tn_sequential_create(layers, 3, &model));
  return model;
}

// `data` has the image in channel 0 and the mask in channel 1. Returns the loss.
static double train_step(tn_module* model, tn_optimizer* optimizer, tn_tensor* data, int64_t side) {
  tn_scope* scope;
  tn_tensor *batch, *logits, *loss;
  CHECK(tn_scope_create(&scope));
  // Each is turned at random, so that what is learnt at the back of the head holds at the front.
  KEEP(scope, batch,
       tn_segment_sample_patches(data, INTS(side, side, side), kBatch, true, NULL, &batch));
  KEEP(scope, logits, tn_module_forward(model, part(scope, batch, 1, 0, 1), &logits));
  KEEP(scope, loss, tn_bce_with_logits_loss(logits, part(scope, batch, 1, 1, 2), NULL, &loss));
  CHECK(tn_optimizer_zero_grad(optimizer, true));
  team_backward(model, loss);
  CHECK(tn_optimizer_step(optimizer));
  const double value = item_of(loss);
  tn_scope_destroy(scope);
  return value;
}

static void train(tn_scope* scope, tn_module* model, tn_tensor* data, const settings* s) {
  tn_optimizer_options* adam;
  tn_optimizer* optimizer;
  tn_lr_scheduler* schedule;
  KEEP(scope, adam, tn_adam_options_create(kLearningRate, &adam));
  KEEP(scope, optimizer, tn_optimizer_create_for_module(adam, model, &optimizer));
  KEEP(scope, schedule, tn_cosine_annealing_lr_create(optimizer, s->steps, 0, &schedule));

  const double start = seconds();
  double total = 0;
  for (int64_t step = 1, shown = 0; step <= s->steps; ++step) {
    // The statistics of four patches are noisy, so the last third fits to the running ones.
    if (step == s->steps - s->steps / 3 + 1) CHECK(tn_module_eval(model));
    total += train_step(model, optimizer, data, s->patch);
    CHECK(tn_lr_scheduler_step(schedule));
    if (step % 25 != 0 && step != s->steps) continue;
    const double loss = team_mean(total / (double)(step - shown));
    if (team_rank() == 0) {
      printf("step %4" PRId64 "/%" PRId64 "  loss %.4f  %5.1f s\n", step, s->steps, loss,
             seconds() - start);
    }
    total = 0;
    shown = step;
  }
}

// A head at 1 mm fits one window. Larger volumes take several, which bounds the memory.
static tn_tensor* segment(tn_scope* scope, const tn_module* model, tn_tensor* image) {
  tn_segmenter* segmenter;
  tn_volume *scan, *found;
  int64_t window[3];
  for (int i = 0; i < 3; ++i) {
    const int64_t size = size_of(image, 1 + i) + kSizeMultiple - 1;
    window[i] = size < kWindow ? size - size % kSizeMultiple : kWindow;
  }
  KEEP(scope, segmenter, tn_segmenter_create(model, "kji", window, 3, &segmenter));
  KEEP(scope, scan, tn_volume_create(image, NULL, 0, &scan));
  KEEP(scope, found, tn_segmenter_segment(segmenter, scan, NULL, &found));
  return voxels_of(scope, found);
}

// The Dice score of the slices from `start` to `end`.
static double dice(tn_scope* scope, tn_tensor* a, tn_tensor* b, int64_t start, int64_t end) {
  double score;
  CHECK(tn_segment_dice(part(scope, a, kSplitAxis, start, end),
                        part(scope, b, kSplitAxis, start, end), 1, &score));
  return score;
}

// ---- The job ----

static void run(tn_scope* scope, const settings* s) {
  const double start = seconds();
  char model_path[4096], picture_path[4096];
  snprintf(model_path, sizeof model_path, "%s/unet.safetensors", s->output);
  snprintf(picture_path, sizeof picture_path, "%s/unet.png", s->output);

  tn_volume *files[2], *pair;
  KEEP(scope, files[0], tn_volume_load(s->image, NULL, &files[0]));
  KEEP(scope, files[1], tn_volume_load(s->mask, NULL, &files[1]));
  KEEP(scope, pair, tn_volume_stack(files, 2, &pair));
  tn_tensor *data = voxels_of(scope, pair), *image = part(scope, data, 0, 0, 1), *mask;
  if (size_of(data, 0) != 2) die("a file holds several volumes, and one is needed");
  KEEP(scope, mask, tn_gt_scalar(part(scope, data, 0, 1, 2), 0, &mask));
  const int64_t slices = size_of(image, kSplitAxis);
  const int64_t split = slices - llround(kHeldOutShare * (double)slices);
  if (!has_any(scope, part(scope, mask, kSplitAxis, 0, split))) {
    die("the mask is empty in the slices used for training");
  }
  if (!has_any(scope, part(scope, mask, kSplitAxis, split, slices))) {
    die("the mask is empty in the slices held out, so there would be nothing to score");
  }
  image = standardize(scope, image, split);
  if (team_rank() == 0) {
    printf("%" PRId64 " x %" PRId64 " x %" PRId64
           " voxels; along the second axis, training on %" PRId64
           " slices and holding out the last %" PRId64 "\n",
           size_of(image, -1), slices, size_of(image, -3), split, slices - split);
  }

  KEEP(scope, data, tn_cat(TENSORS(image, mask), 0, &data));
  CHECK(tn_generator_manual_seed(NULL, (uint64_t)s->seed));
  tn_module* model = create_model(scope);
  team_broadcast(model);
  if (team_rank() > 0) CHECK(tn_generator_manual_seed(NULL, (uint64_t)s->seed + team_rank()));
  train(scope, model, part(scope, data, kSplitAxis, 0, split), s);
  if (team_rank() > 0) return;
  // The `tenon` command then feeds it a NIfTI file in the order that it was trained on.
  CHECK(tn_module_set_metadata(model, "nifti_axes", "kji"));
  CHECK(tn_module_save(model, model_path));

  KEEP(scope, model, tn_module_open(model_path, NULL, &model));
  const double opened = seconds();
  tn_tensor* found = segment(scope, model, image);
  printf("Saved and reopened %s; it segmented the whole volume in %.1f s\n", model_path,
         seconds() - opened);
  printf("Dice on the training slices: %.4f\n", dice(scope, found, mask, 0, split));
  printf("Dice on the held-out slices: %.4f (the same subject as in training)\n",
         dice(scope, found, mask, split, slices));
  KEEP(scope, data, tn_cat(TENSORS(found, mask), 0, &data));
  KEEP(scope, pair, tn_volume_with_voxels(pair, data, &pair));
  CHECK(tn_volume_save_picture(files[0], pair, picture_path));
  printf("Wrote %s (orange: the model; blue: the mask)\n", picture_path);
  printf("Done in %.0f s\n", seconds() - start);
}

int main(int argc, char** argv) {
  static const struct option options[] = {
      {"steps", required_argument, NULL, 'n'}, {"patch", required_argument, NULL, 'p'},
      {"seed", required_argument, NULL, 's'},  {"output", required_argument, NULL, 'o'},
      {"help", no_argument, NULL, 'h'},        {NULL, 0, NULL, 0}};
  settings s = {TEMPLATES "ch2.nii.gz", TEMPLATES "ch2bet.nii.gz", ".", 600, 64, 0};
  for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
    switch (option) {
      case 'n': s.steps = parse_integer("--steps", optarg, 1, 10000000); break;
      case 'p': s.patch = parse_integer("--patch", optarg, kSizeMultiple, 512); break;
      case 's': s.seed = parse_integer("--seed", optarg, 0, INT64_MAX); break;
      case 'o': s.output = optarg; break;
      case 'h': puts(kUsage); return 0;
      default: die("cannot read the options\n%s", kUsage);
    }
  }
  if (s.patch % kSizeMultiple != 0) die("--patch must be a multiple of %d", kSizeMultiple);
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  tn_scope* scope;
  CHECK(tn_scope_create(&scope));
  team_join(scope);
  const bool leads = team_rank() == 0;
  struct stat output;
  if (leads &&
      (stat(s.output, &output) != 0 || !S_ISDIR(output.st_mode) || access(s.output, W_OK) != 0))
    die("%s is not a folder to write in", s.output);
  if (argc - optind == 2) {
    s.image = argv[optind];
    s.mask = argv[optind + 1];
  } else if (argc == optind) {
    if (leads)
      puts("Data: the ch2 template of MRIcron, copyright 2006-2010 Chris Rorden (BSD 3-clause)");
  } else {
    die("give both an image and a mask, or neither\n%s", kUsage);
  }

  run(scope, &s);
  tn_scope_destroy(scope);
  return 0;
}

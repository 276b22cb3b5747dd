// Results folders that nnU-Net trained, with its own masks. scripts/check-nnunet wrote them.
#include <string.h>
#include <tenon.h>
#include <tenon/segment.h>

#include "support/test.h"

#define FOLDER(name) TEST_DATA "/nnunet/" name

static tn_segmenter* opened(const char* folder) {
  return NEW(segmenter, tn_segmenter_open(folder, EMPTY, NULL, NULL, OUT));
}
static tn_volume* loaded(const char* folder, const char* name) {
  return NEW(volume, tn_volume_load(format_text("%s/%s.nii.gz", folder, name), NULL, OUT));
}

static void require_mask(const char* folder, const tn_volume* scan) {
  const tn_volume* mask = NEW(volume, tn_segmenter_segment(opened(folder), scan, NULL, OUT));
  tn_tensor* labels = TENSOR(tn_volume_voxels(mask, OUT));
  assert_int_equal(dtype_of(labels), TN_UINT8);
  tn_tensor* same =
      TENSOR(tn_eq(labels, TENSOR(tn_volume_voxels(loaded(folder, "mask"), OUT)), OUT));
  ASSERT_NEAR(item_of(TENSOR(tn_mean(as_dtype(same, TN_FLOAT64), EMPTY, false, OUT))), 1, 1e-3);
}

static void older_plans_with_two_folds_and_thick_slices(void) {
  require_mask(FOLDER("older"), loaded(FOLDER("older"), "scan_0000"));
}

static void a_network_for_slices(void) {
  require_mask(FOLDER("flat"), loaded(FOLDER("flat"), "scan_0000"));
}

static void a_residual_cascade_with_regions_on_two_oblique_modalities(void) {
  const char* folder = FOLDER("regions__3d_cascade_fullres");
  tn_volume* const modalities[] = {loaded(folder, "scan_0000"), loaded(folder, "scan_0001")};
  require_mask(folder, NEW(volume, tn_volume_stack(modalities, 2, OUT)));
  FAILS(tn_segmenter_segment(opened(folder), modalities[0], NULL, OUT), TN_ERROR_SHAPE,
        "takes 2 channels, but the scan has 1");
  ASSERT_INTS(tn_segmenter_label_values(opened(folder), "core", OUT), DIMS(2, 3));
}

static void a_folder_has_nnunets_settings(void) {
  tn_segmenter* segmenter = opened(FOLDER("flat"));
  assert_true(GET(double, tn_segmenter_get_step(segmenter, OUT)) == 0.5);
  assert_true(GET(bool, tn_segmenter_get_mirroring(segmenter, OUT)));
  assert_true(GET(bool, tn_segmenter_get_gaussian(segmenter, OUT)));
  assert_string_equal(tn_strings_data(NEW(strings, tn_segmenter_label_names(segmenter, OUT)), 2),
                      "lesion");
  FAILS(tn_segmenter_set_threshold(segmenter, 0.5), TN_ERROR_STATE, "no regions");
  const tn_tensor_file* file =
      NEW(tensor_file, tn_tensor_file_load(FOLDER("flat/fold_0/checkpoint_final.pth"), NULL, OUT));
  assert_string_equal(
      TEXT(tn_tensor_file_get_metadata(file, "inference_allowed_mirroring_axes", OUT)), "[0, 1]");
}

static void the_network_is_fine_tuned_in_place(void) {
  const tn_segmenter* segmenter =
      NEW(segmenter, tn_segmenter_open(FOLDER("older"), ARRAY(const char*, "1"), NULL, NULL, OUT));
  tn_module* network =
      MODULE(tn_module_get_module(MODULE(tn_segmenter_module(segmenter, OUT)), "fold_1", OUT));
  const tn_volume* scan = loaded(FOLDER("older"), "scan_0000");
  // The new task is to find label 3 everywhere.
  tn_tensor* threes = TENSOR(tn_full_like(TENSOR(tn_volume_voxels(scan, OUT)), 3, OUT));
  tn_tensor* data = TENSOR(tn_segmenter_preprocess(
      segmenter, scan, NEW(volume, tn_volume_with_voxels(scan, threes, OUT)), OUT));
  const tn_ints* window = NEW(ints, tn_segmenter_window(segmenter, OUT));
  tn_optimizer* optimizer =
      NEW(optimizer, tn_optimizer_create_for_module(
                         NEW(optimizer_options, tn_adam_options_create(0.5, OUT)), network, OUT));
  for (int step = 0; step < 6; ++step) {
    tn_tensor* batch =
        TENSOR(tn_segment_sample_patches(data, tn_ints_data(window), 3, 1, true, NULL, OUT));
    tn_tensor* logits = FORWARD(network, TENSOR(tn_narrow(batch, 1, 0, 1, OUT)));
    tn_tensor* target = as_dtype(TENSOR(tn_select(batch, 1, 1, OUT)), TN_INT64);
    OK(tn_optimizer_zero_grad(optimizer, true));
    OK(tn_tensor_backward(TENSOR(tn_cross_entropy_loss(logits, target, NULL, OUT)), NULL, false));
    OK(tn_optimizer_step(optimizer));
  }
  const tn_volume* mask = NEW(volume, tn_segmenter_segment(segmenter, scan, NULL, OUT));
  assert_true(GET(double, tn_segment_dice(TENSOR(tn_volume_voxels(mask, OUT)), threes, 3, OUT)) >
              0.99);
}

// A copy of a folder, in whose plans each `from` has become `to`.
static const char* edited(const char* name, const char* from, const char* to) {
  const char* copy = copy_path(format_text("%s%s", FOLDER(""), name), temp_path(name));
  const char* path = format_text("%s/plans.json", copy);
  const char* rest = read_file(path, NULL);
  char* plans = scratch(strlen(rest) + 1, strlen(to) + 1);
  char* end = plans;
  for (const char* found; (found = strstr(rest, from)); rest = found + strlen(from))
    end += sprintf(end, "%.*s%s", (int)(found - rest), rest, to);
  end += sprintf(end, "%s", rest);
  write_file(path, plans, (size_t)(end - plans));
  return copy;
}

#define REFUSES(folder, code, text) \
  FAILS(tn_segmenter_open(folder, EMPTY, NULL, NULL, OUT), TN_ERROR_##code, text)

static void what_tenon_lacks_is_refused_by_name(void) {
  REFUSES(edited("flat", "PlainConvUNet", "MedNeXt"), UNIMPLEMENTED, "unet.MedNeXt");
  REFUSES(edited("older", "PlainConvUNet", "MedNeXt"), UNIMPLEMENTED, "MedNeXt");
  REFUSES(edited("flat", "CTNormalization", "PETScale"), UNIMPLEMENTED, "PETScale");
  REFUSES(edited("flat", "DefaultPreprocessor", "Mine"), UNIMPLEMENTED, "Mine");
  REFUSES(edited("flat", "\"conv_bias\": true", "\"conv_bias\": false"), UNIMPLEMENTED,
          "unexpected");
  REFUSES(edited("flat", "\"patch_size\"", "\"size\""), FORMAT, "patch_size");
  REFUSES(edited("flat", "{", "["), FORMAT, "plans.json: it is not JSON");
  REFUSES(edited("regions__3d_cascade_fullres", "{", "{"), IO, "regions__3d_lowres");
  REFUSES(FOLDER(""), INVALID_ARGUMENT, "several models");
  REFUSES(TEST_DATA "/files", FORMAT, "no plans.json");
  FAILS(tn_segmenter_open(FOLDER("flat"), ARRAY(const char*, "4"), NULL, NULL, OUT), TN_ERROR_IO,
        "only fold_0");
}

static void a_folder_may_be_at_any_path(void) {
  const char* folder =
      copy_path(FOLDER("flat"), format_text("%s/r\u00e9sultats", awkward_folder()));
  require_mask(folder, loaded(folder, "scan_0000"));
}

static void folders_open_as_people_keep_them(void) {
  const char* folder = edited("flat", "\n", "\r\n");
  const char* plans = format_text("\xEF\xBB\xBF{\"std\": NaN,%s",
                                  read_file(temp_path("flat/plans.json"), NULL) + 1);
  write_file(temp_path("flat/plans.json"), plans, strlen(plans));
  require_mask(folder, loaded(folder, "scan_0000"));
  opened(temp_path(""));
  write_file(temp_path("flat/fold_0/checkpoint_final.pth"), "version https://git-lfs.", 24);
  REFUSES(folder, FORMAT, "git lfs pull");
}

TEST_MAIN(TEST(older_plans_with_two_folds_and_thick_slices), TEST(a_network_for_slices),
          TEST(a_folder_may_be_at_any_path),
          TEST(a_residual_cascade_with_regions_on_two_oblique_modalities),
          TEST(a_folder_has_nnunets_settings), TEST(the_network_is_fine_tuned_in_place),
          TEST(what_tenon_lacks_is_refused_by_name), TEST(folders_open_as_people_keep_them))

/**
 * @file
 * Medical scans, and their segmentation with an nnU-Net results folder or a network of your own.
 * These functions are in `libtenon_segment` (pkg-config `tenon-segment`), and tenon.h does not
 * include this header.
 *
 * A scan's axes are called i, j and k, and i changes fastest in its file. An *affine* is a matrix
 * of 3 rows and 4 columns, row by row. It takes (i, j, k, 1) to a voxel's centre in millimetres,
 * towards the patient's right, front and head, as in NIfTI. For the coordinates of DICOM and ITK,
 * negate its first two rows.
 */
#ifndef TENON_SEGMENT_H
#define TENON_SEGMENT_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/** Voxels, and where they lie. */
typedef struct tn_volume tn_volume;
/** Networks, with all that takes a scan to them and their scores back to a mask. */
typedef struct tn_segmenter tn_segmenter;

/** @name Volumes
 * @{ */

/**
 * Creates a volume around `voxels`, which is (k, j, i) or (channels, k, j, i) and is not copied.
 * `affine` has 12 numbers, or 16 with a last row that is ignored. With none, the voxels have size 1
 * and no orientation.
 *
 * Fails with ::TN_ERROR_SHAPE for another rank or no voxels, and with ::TN_ERROR_INVALID_ARGUMENT
 * unless the affine is finite and its three axes span a volume.
 */
TN_API TN_MUST_USE tn_error* tn_volume_create(const tn_tensor* voxels, const double* affine,
                                              size_t count, tn_volume** out);
/**
 * Reads a NIfTI file, or either file of a `.hdr` and `.img` pair. A build with ITK also reads NRRD,
 * MetaImage, and DICOM as one file or a folder of slices. The voxels keep their type, unless
 * the file scales them: they are then float32, or float64 for a type that float32 cannot hold.
 *
 * Fails with ::TN_ERROR_IO if the file cannot be read; with ::TN_ERROR_UNIMPLEMENTED if it is of
 * none of these formats; and with ::TN_ERROR_FORMAT if it is damaged, or if a folder lacks slices
 * or mixes series.
 */
TN_API TN_MUST_USE tn_error* tn_volume_load(const char* path, TN_OPTIONAL const tn_monitor* monitor,
                                            tn_volume** out);
/** Adds a reference to a ::tn_volume and returns it, or NULL if it is not one. */
TN_API tn_volume* tn_volume_retain(TN_OPTIONAL tn_volume* handle);
/** Drops a reference to a ::tn_volume. The last one frees it. */
TN_API void tn_volume_destroy(TN_OPTIONAL tn_volume* handle);

/**
 * Writes a `.nii` or `.nii.gz` file, or with ITK a `.nrrd` or `.mha` file, as `path` ends. It
 * replaces an old file in one step, or leaves it as it was. Fails with ::TN_ERROR_UNIMPLEMENTED for
 * another ending, and with ::TN_ERROR_IO if the file cannot be written.
 */
TN_API TN_MUST_USE tn_error* tn_volume_save(const tn_volume* volume, const char* path,
                                            TN_OPTIONAL const tn_monitor* monitor);
/** Gives the voxels themselves, as (channels, k, j, i). */
TN_API TN_MUST_USE tn_error* tn_volume_voxels(const tn_volume* volume, tn_tensor** out);
/** Gives the 12 numbers of the affine, or none if the volume has no orientation. */
TN_API TN_MUST_USE tn_error* tn_volume_affine(const tn_volume* volume, tn_doubles** out);
/** Gives a voxel's size along i, j and k, in millimetres. */
TN_API TN_MUST_USE tn_error* tn_volume_spacing(const tn_volume* volume, tn_doubles** out);
/**
 * Gives a volume with other voxels on the same grid. They may have another type and other channels.
 * Fails with ::TN_ERROR_SHAPE unless their sizes end in the volume's (k, j, i).
 */
TN_API TN_MUST_USE tn_error* tn_volume_with_voxels(const tn_volume* volume, const tn_tensor* voxels,
                                                   tn_volume** out);
/**
 * Fails with ::TN_ERROR_SHAPE if two volumes' axes run in different directions, or if they have the
 * same sizes but lie more than a quarter of a voxel apart.
 */
TN_API TN_MUST_USE tn_error* tn_volume_require_aligned(const tn_volume* volume,
                                                       const tn_volume* other);
/**
 * Joins the channels of several volumes, such as the modalities of one examination. Voxels of
 * different types become float32. Fails with ::TN_ERROR_SHAPE unless they lie on one grid.
 */
TN_API TN_MUST_USE tn_error* tn_volume_stack(tn_volume* const* volumes, size_t count,
                                             tn_volume** out);
/**
 * Gives the milliliters that each label of a mask fills, from label 0 to its largest. Fails with
 * ::TN_ERROR_INVALID_ARGUMENT unless it has one channel of whole numbers from 0 to 65535.
 */
TN_API TN_MUST_USE tn_error* tn_volume_milliliters(const tn_volume* mask, tn_doubles** out);
/**
 * Writes a PNG of nine slices of the scan's first channel, with the outlines of a mask on its grid.
 * Each label in each of the mask's channels has a colour. Fails with ::TN_ERROR_SHAPE unless the
 * two lie on one grid, and with ::TN_ERROR_IO if the file cannot be written.
 */
TN_API TN_MUST_USE tn_error* tn_volume_save_picture(const tn_volume* scan, const tn_volume* mask,
                                                    const char* path);

/** @} */

/** @name Segmenting
 * @{ */

/**
 * Opens an nnU-Net v2 results folder, which has `plans.json`, `dataset.json` and the folds. No code
 * from it is run. `folds` has names such as "0" and "all"; with none, every numbered fold is used,
 * or else `fold_all`. `checkpoint` is the file in each, by default `checkpoint_final.pth`. A
 * cascade also opens its first stage, from the folder beside this one.
 *
 * Fails with ::TN_ERROR_IO if a file cannot be read, with ::TN_ERROR_FORMAT if one is damaged, and
 * with ::TN_ERROR_UNIMPLEMENTED for an architecture or a step that Tenon lacks, which it names.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_open(const char* path,
                                               TN_DEFAULT(NULL) const char* const* folds,
                                               size_t count, TN_OPTIONAL const char* checkpoint,
                                               TN_OPTIONAL const tn_monitor* monitor,
                                               tn_segmenter** out);
/**
 * Creates a segmenter that follows MONAI, for a network that maps (1, channels, window...) to
 * (1, classes, window...) logits. `orientation` says where the network's three axes lead, such as
 * "RAS" for right, anterior and superior; or "ijk" or "kji" for the scan's own axes. A window of
 * two sizes runs on each slice across the third axis, or for "kji" the first. At first nothing is
 * resampled or normalised, and windows overlap by a quarter and weigh alike.
 *
 * Fails with ::TN_ERROR_INVALID_ARGUMENT for another orientation, or unless the window has two or
 * three sizes from 1 to 4096.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_create(const tn_module* network, const char* orientation,
                                                 const int64_t* window, size_t count,
                                                 tn_segmenter** out);
/** Adds a reference to a ::tn_segmenter and returns it, or NULL if it is not one. */
TN_API tn_segmenter* tn_segmenter_retain(TN_OPTIONAL tn_segmenter* handle);
/** Drops a reference to a ::tn_segmenter. The last one frees it. */
TN_API void tn_segmenter_destroy(TN_OPTIONAL tn_segmenter* handle);

/**
 * Gives a mask of integer labels on the scan's own grid. Many threads may call it at once. Progress
 * counts ten-thousandths of the work.
 *
 * Fails with ::TN_ERROR_SHAPE unless the scan has the network's channels, and with
 * ::TN_ERROR_INVALID_ARGUMENT if it holds NaN or infinity, or lacks an orientation that is needed.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_segment(const tn_segmenter* segmenter,
                                                  const tn_volume* scan,
                                                  TN_OPTIONAL const tn_monitor* monitor,
                                                  tn_volume** out);
/**
 * Runs tn_segmenter_segment(), and also gives a float32 channel of probabilities for each class or
 * region. They take 4 bytes for each class and voxel.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_segment_with_probabilities(
    const tn_segmenter* segmenter, const tn_volume* scan, TN_OPTIONAL const tn_monitor* monitor,
    tn_volume** mask, tn_volume** probabilities);

/**
 * Gives the segmenter's own networks, as the children of a ModuleDict: `fold_0` and so on, and a
 * cascade's first stage under `previous_stage`. What you train, load or move there is what runs.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_module(const tn_segmenter* segmenter, tn_module** out);
/**
 * Gives what the network sees of a scan, as (channels, spatial...): turned, cropped, normalised and
 * resampled. With a `mask` on the scan's grid, its labels follow as one more channel. Train on
 * patches of the result. It fails as tn_segmenter_segment() does.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_preprocess(const tn_segmenter* segmenter,
                                                     const tn_volume* scan,
                                                     TN_OPTIONAL const tn_volume* mask,
                                                     tn_tensor** out);
/** Gives the size of the windows that the network runs on. */
TN_API TN_MUST_USE tn_error* tn_segmenter_window(const tn_segmenter* segmenter, tn_ints** out);
/** Lists the names of the labels and regions in `dataset.json`, without the background. */
TN_API TN_MUST_USE tn_error* tn_segmenter_label_names(const tn_segmenter* segmenter,
                                                      tn_strings** out);
/**
 * Gives the value of a label in a mask, or the values that make up a region. Fails with
 * ::TN_ERROR_NOT_FOUND for an unknown name.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_label_values(const tn_segmenter* segmenter,
                                                       const char* name, tn_ints** out);

/** @} */

/** @name Settings
 * A call that is running keeps the settings that it began with.
 * @{ */

/**
 * Sets how far a window moves, as a share of its size from 0.01 to 1. The default is 0.5 for a
 * results folder, and otherwise 0.75.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_set_step(tn_segmenter* segmenter, double step);
/** Gives how far a window moves, as a share of its size. */
TN_API TN_MUST_USE tn_error* tn_segmenter_get_step(const tn_segmenter* segmenter, double* out);
/**
 * Sets whether each window also runs in its mirror images, which takes up to eight times as long. A
 * results folder does so by default, along the axes that it was trained with.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_set_mirroring(tn_segmenter* segmenter, bool mirroring);
/** Tells whether each window also runs in its mirror images. */
TN_API TN_MUST_USE tn_error* tn_segmenter_get_mirroring(const tn_segmenter* segmenter, bool* out);
/** Sets whether a window weighs more at its centre, as it does by default for a results folder. */
TN_API TN_MUST_USE tn_error* tn_segmenter_set_gaussian(tn_segmenter* segmenter, bool gaussian);
/** Tells whether a window weighs more at its centre. */
TN_API TN_MUST_USE tn_error* tn_segmenter_get_gaussian(const tn_segmenter* segmenter, bool* out);
/**
 * Sets the voxel size in millimetres that scans are resampled to, along each axis of the window.
 * One number stands for all, and none keeps the scan's own.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_set_spacing(tn_segmenter* segmenter,
                                                      const double* spacing, size_t count);
/** Gives the voxel size that scans are resampled to, or none if they keep their own. */
TN_API TN_MUST_USE tn_error* tn_segmenter_get_spacing(const tn_segmenter* segmenter,
                                                      tn_doubles** out);
/**
 * Clips each channel to the range from `low` to `high`, and maps that to the range from `new_low`
 * to `new_high`, as MONAI's ScaleIntensityRange does. It takes the place of any normalisation.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_use_intensity_range(tn_segmenter* segmenter, double low,
                                                              double high, double new_low,
                                                              double new_high);

/** How each channel of a scan is scaled: one of ::tn_normalization_values. */
typedef int32_t tn_normalization;
/** The values of ::tn_normalization. */
enum tn_normalization_values {
  TN_NORMALIZATION_NONE = 0,           /**< Not at all. */
  TN_NORMALIZATION_ZSCORE = 1,         /**< To a mean of 0 and a variance of 1. */
  TN_NORMALIZATION_NONZERO_ZSCORE = 2, /**< The same, among the voxels that are not zero. */
  TN_NORMALIZATION_MIN_MAX = 3         /**< So that its values run from 0 to 1. */
};

/** Sets how each channel is scaled by its own statistics, in place of any intensity range. */
TN_API TN_MUST_USE tn_error* tn_segmenter_use_normalization(tn_segmenter* segmenter,
                                                            tn_normalization normalization);
/**
 * Takes each output channel through a sigmoid, in place of the argmax. A voxel gets the label of
 * the last channel whose probability is above `threshold`, counting from 1, and otherwise 0. A
 * network with one output channel does so by default, at 0.5.
 *
 * Fails with ::TN_ERROR_STATE for a results folder that has no regions.
 */
TN_API TN_MUST_USE tn_error* tn_segmenter_set_threshold(tn_segmenter* segmenter, double threshold);
/** Gives the threshold of the sigmoid. If none was set, `is_set` is false and the value is 0. */
TN_API TN_MUST_USE tn_error* tn_segmenter_get_threshold(const tn_segmenter* segmenter, bool* is_set,
                                                        double* out);

/** @} */

/** @name Training
 * @{ */

/**
 * Draws `batch` patches of that size from `input`, which is (channels, spatial...), and gives
 * (batch, channels, size...). Each lies around a random voxel, and a smaller input repeats its last
 * slices. With `augment`, each is also flipped at random, and its axes of equal size are shuffled.
 * To keep a mask in step, pass it as a channel.
 *
 * Fails with ::TN_ERROR_SHAPE unless there is a size for each spatial dimension, and with
 * ::TN_ERROR_INVALID_ARGUMENT unless the sizes and `batch` are from 1 to 65536.
 */
TN_API TN_MUST_USE tn_error* tn_segment_sample_patches(const tn_tensor* input, const int64_t* size,
                                                       size_t count, int64_t batch, bool augment,
                                                       TN_OPTIONAL tn_generator* generator,
                                                       tn_tensor** out);
/**
 * Gives the Dice score of one label in two masks: 1 where they agree, also if neither has it, and 0
 * where they share nothing. Fails with ::TN_ERROR_SHAPE unless they have one shape.
 */
TN_API TN_MUST_USE tn_error* tn_segment_dice(const tn_tensor* a, const tn_tensor* b, int64_t label,
                                             double* out);

/** @} */

TN_END_DECLS

#endif

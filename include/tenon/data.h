/**
 * @file
 * Data sets, and loaders that shuffle, shard and batch them, after `torch::data`.
 *
 * A sample is a list of tensors, its fields, such as an image and its label. A batch has the same
 * fields, each stacked along a new first dimension. A loader's batches follow from its options and
 * its position alone, and never from the number of its workers.
 */
#ifndef TENON_DATA_H
#define TENON_DATA_H

#include <tenon/base.h>

TN_BEGIN_DECLS

/** A fixed number of samples, which are read by index. */
typedef struct tn_dataset tn_dataset;

/**
 * Appends the fields of sample `index` to the empty list `sample`. Any random numbers should come
 * from `generator`, which a loader seeds for this sample and epoch. Both handles are borrowed. A
 * loader's workers call it on several threads at once. An error that it returns is passed on.
 */
typedef tn_error* (*tn_sample_fn)(uintptr_t user, int64_t index, tn_generator* generator,
                                  tn_tensors* sample);

/**
 * Creates a data set of `size` samples that `read` gives. Fails with ::TN_ERROR_INVALID_ARGUMENT if
 * `size` is negative.
 */
TN_API TN_MUST_USE tn_error* tn_dataset_create(int64_t size, tn_sample_fn read, uintptr_t user,
                                               TN_OPTIONAL tn_release_fn release, tn_dataset** out);
/**
 * Creates a data set whose sample `i` is row `i` of each tensor. It shares their memory, and
 * records no gradients. Fails with ::TN_ERROR_INVALID_ARGUMENT if there are none, and with
 * ::TN_ERROR_SHAPE unless they have a first dimension of one size.
 */
TN_API TN_MUST_USE tn_error* tn_dataset_from_tensors(tn_tensor* const* tensors, size_t count,
                                                     tn_dataset** out);
/** Adds a reference to a ::tn_dataset and returns it, or NULL if it is not one. */
TN_API tn_dataset* tn_dataset_retain(TN_OPTIONAL tn_dataset* handle);
/** Drops a reference to a ::tn_dataset. The last one frees it. */
TN_API void tn_dataset_destroy(TN_OPTIONAL tn_dataset* handle);
/** Gives the number of samples. */
TN_API TN_MUST_USE tn_error* tn_dataset_size(const tn_dataset* dataset, int64_t* out);
/**
 * Reads one sample, with any random numbers from `generator`. It passes on the callback's error.
 * Fails with ::TN_ERROR_OUT_OF_RANGE if there is no such sample, and with ::TN_ERROR_CALLBACK if
 * the callback gives no tensors.
 */
TN_API TN_MUST_USE tn_error* tn_dataset_get(const tn_dataset* dataset, int64_t index,
                                            TN_OPTIONAL tn_generator* generator, tn_tensors** out);

/** The options of a data loader. The values are checked when a loader takes them. */
typedef struct tn_data_loader_options tn_data_loader_options;

/** Creates the options of a loader that gives the samples in order, `batch_size` at a time. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_create(TN_DEFAULT(1) int64_t batch_size,
                                                           tn_data_loader_options** out);
/** Adds a reference to a ::tn_data_loader_options and returns it, or NULL if it is not one. */
TN_API tn_data_loader_options* tn_data_loader_options_retain(
    TN_OPTIONAL tn_data_loader_options* handle);
/** Drops a reference to a ::tn_data_loader_options. The last one frees it. */
TN_API void tn_data_loader_options_destroy(TN_OPTIONAL tn_data_loader_options* handle);
/** Prints `batch_size`, and each option that is not at its default. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_to_string(const tn_data_loader_options* options,
                                                              tn_string** out);
/** Tells whether two sets of options are equal in every field. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_equal(const tn_data_loader_options* a,
                                                          const tn_data_loader_options* b,
                                                          bool* out);

/** Sets the number of samples in a batch of one rank. It must be positive. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_batch_size(tn_data_loader_options* options,
                                                                   int64_t value);
/** Gives `batch_size`: the number of samples in a batch of one rank. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_batch_size(
    const tn_data_loader_options* options, int64_t* out);
/** Sets whether each epoch has a random order of its own. The default is false. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_shuffle(tn_data_loader_options* options,
                                                                bool value);
/** Gives `shuffle`: whether each epoch has a random order of its own. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_shuffle(
    const tn_data_loader_options* options, bool* out);
/**
 * Sets the seed of the orders, and of the samples' generators. All ranks need the same. The default
 * is 0.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_seed(tn_data_loader_options* options,
                                                             uint64_t value);
/** Gives `seed`: the seed of the orders, and of the samples' generators. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_seed(const tn_data_loader_options* options,
                                                             uint64_t* out);
/**
 * Sets whether to leave out the samples that do not fill a last batch on every rank. Otherwise that
 * batch is smaller, and the order wraps around until the ranks have equal shares. The default is
 * false.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_drop_last(tn_data_loader_options* options,
                                                                  bool value);
/**
 * Gives `drop_last`: whether to leave out the samples that do not fill a last batch on every rank.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_drop_last(
    const tn_data_loader_options* options, bool* out);
/**
 * Sets the number of threads that read ahead. It is at most 1024. With 0, the default, the caller's
 * thread reads each batch when it is asked for.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_num_workers(tn_data_loader_options* options,
                                                                    int64_t value);
/** Gives `num_workers`: the number of threads that read ahead. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_num_workers(
    const tn_data_loader_options* options, int64_t* out);
/**
 * Sets how many batches are read ahead for each worker. It is from 1 to 1024. The default is 2.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_prefetch_factor(
    tn_data_loader_options* options, int64_t value);
/** Gives `prefetch_factor`: how many batches are read ahead for each worker. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_prefetch_factor(
    const tn_data_loader_options* options, int64_t* out);
/** Sets which of the `world_size` shares the loader gives. The default is 0. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_rank(tn_data_loader_options* options,
                                                             int64_t value);
/** Gives `rank`: which of the `world_size` shares the loader gives. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_rank(const tn_data_loader_options* options,
                                                             int64_t* out);
/** Sets the number of processes that share each epoch's samples. The default is 1. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_set_world_size(tn_data_loader_options* options,
                                                                   int64_t value);
/** Gives `world_size`: the number of processes that share each epoch's samples. */
TN_API TN_MUST_USE tn_error* tn_data_loader_options_get_world_size(
    const tn_data_loader_options* options, int64_t* out);

/** Gives a data set's batches, epoch after epoch, and knows how far it has come. */
typedef struct tn_data_loader tn_data_loader;

/**
 * Creates a loader at the start of epoch 0. It retains the data set, and copies the options. Its
 * workers start with the first batch. Fails with ::TN_ERROR_INVALID_ARGUMENT if an option is out of
 * its range.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_create(tn_dataset* dataset,
                                                   const tn_data_loader_options* options,
                                                   tn_data_loader** out);
/** Adds a reference to a ::tn_data_loader and returns it, or NULL if it is not one. */
TN_API tn_data_loader* tn_data_loader_retain(TN_OPTIONAL tn_data_loader* handle);
/**
 * Drops a reference to a ::tn_data_loader. The last one waits for the samples that its workers are
 * reading, and frees it.
 */
TN_API void tn_data_loader_destroy(TN_OPTIONAL tn_data_loader* handle);
/** Gives the number of batches in an epoch, which is the same on every rank. */
TN_API TN_MUST_USE tn_error* tn_data_loader_size(const tn_data_loader* loader, int64_t* out);
/**
 * Gives the next batch, whose tensors are new. After an epoch's last batch it gives NULL, once, and
 * moves to the next epoch. The monitor hears how many of the epoch's batches came before. After a
 * failure the position is as it was, so the next call tries that batch again.
 *
 * It passes on the callback's error. Fails with ::TN_ERROR_SHAPE if the samples of a batch differ
 * in their shapes, with ::TN_ERROR_INVALID_ARGUMENT if they differ in their fields or types, with
 * ::TN_ERROR_DEVICE if in their devices, and with ::TN_ERROR_CANCELLED if the monitor is cancelled.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_next(tn_data_loader* loader,
                                                 TN_OPTIONAL const tn_monitor* monitor,
                                                 TN_OPTIONAL tn_tensors** out);
/** Gives the epoch, from 0, and the number of its batches that the loader has given. */
TN_API TN_MUST_USE tn_error* tn_data_loader_position(const tn_data_loader* loader, int64_t* epoch,
                                                     int64_t* batch);
/**
 * Moves to a batch of an epoch, without reading those between, and drops what was read ahead. Fails
 * with ::TN_ERROR_OUT_OF_RANGE if either is negative, or `batch` is greater than the loader's size.
 */
TN_API TN_MUST_USE tn_error* tn_data_loader_seek(tn_data_loader* loader, int64_t epoch,
                                                 TN_DEFAULT(0) int64_t batch);

TN_END_DECLS

#endif

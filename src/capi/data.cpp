#include <tenon/data.h>

#include "capi/held_object.h"
#include "capi/options.h"
#include "data/loader.h"

using namespace tenon;
using namespace tenon::capi;
using data::Dataset;
using data::Loader;
using data::LoaderOptions;

namespace {

class CallbackDataset final : public Dataset {
 public:
  CallbackDataset(int64_t size, tn_sample_fn function, UserData&& user)
      : Dataset(size), function_(function), user_(std::move(user)) {}

 private:
  NamedTensors read(int64_t index, Generator& generator) const override {
    const auto sample = make<TensorsObject>();
    throw_if_error(call_host(function_, user_.value(), index, handle_of<tn_generator>(generator),
                             handle_of<tn_tensors>(*sample)));
    // The callback may have kept the list.
    const UseLock::Hold hold = sample->lock.read("the list");
    return sample->value;
  }

  tn_sample_fn function_;
  UserData user_;
};

HeldObject<Loader> loader_to_read(const tn_data_loader* loader) {
  return read_arg<Loader>(loader, "loader", "the data loader");
}

}  // namespace

TN_DEFINE_HANDLE(dataset, Dataset)
TN_DEFINE_HANDLE(data_loader, Loader)
TN_DEFINE_OPTIONS(data_loader, LoaderOptions)
TN_DEFINE_FIELD(data_loader, LoaderOptions, batch_size, int64_t)
TN_DEFINE_FIELD(data_loader, LoaderOptions, shuffle, bool)
TN_DEFINE_GETTER(data_loader, LoaderOptions, seed, uint64_t)
TN_DEFINE_FIELD(data_loader, LoaderOptions, drop_last, bool)
TN_DEFINE_FIELD(data_loader, LoaderOptions, num_workers, int64_t)
TN_DEFINE_FIELD(data_loader, LoaderOptions, prefetch_factor, int64_t)
TN_DEFINE_FIELD(data_loader, LoaderOptions, rank, int64_t)
TN_DEFINE_FIELD(data_loader, LoaderOptions, world_size, int64_t)

tn_error* tn_dataset_create(int64_t size, tn_sample_fn read, uintptr_t user, tn_release_fn release,
                            tn_dataset** out) {
  UserData owned(user, release);
  return produce(__func__, out, [&] {
    TN_REQUIRE(read, kInvalidArgument, "read is NULL, expected a function");
    return make<CallbackDataset>(size, read, std::move(owned));
  });
}

tn_error* tn_dataset_from_tensors(tn_tensor* const* tensors, size_t count, tn_dataset** out) {
  return produce(__func__, out,
                 [&] { return data::tensor_dataset(tensors_arg(tensors, count, "tensors")); });
}

tn_error* tn_dataset_size(const tn_dataset* dataset, int64_t* out) {
  return produce(__func__, out, [&] { return object_arg<Dataset>(dataset, "dataset").size(); });
}

tn_error* tn_dataset_get(const tn_dataset* dataset, int64_t index, tn_generator* generator,
                         tn_tensors** out) {
  return produce(__func__, out, [&] {
    return object_arg<Dataset>(dataset, "dataset").sample(index, generator_arg(generator));
  });
}

tn_error* tn_data_loader_options_create(int64_t batch_size, tn_data_loader_options** out) {
  return produce(__func__, out, [&] {
    LoaderOptions options;
    options.batch_size = batch_size;
    return new_options(std::move(options));
  });
}

tn_error* tn_data_loader_options_set_seed(tn_data_loader_options* options, uint64_t value) {
  return set_option<LoaderOptions>(__func__, options, "seed",
                                   [&](LoaderOptions& o) { o.seed = static_cast<int64_t>(value); });
}

tn_error* tn_data_loader_create(tn_dataset* dataset, const tn_data_loader_options* options,
                                tn_data_loader** out) {
  return produce(__func__, out, [&] {
    return make<Loader>(Ref<Dataset>(&object_arg<Dataset>(dataset, "dataset")),
                        options_arg<LoaderOptions>(options));
  });
}

tn_error* tn_data_loader_size(const tn_data_loader* loader, int64_t* out) {
  return produce(__func__, out, [&] { return object_arg<Loader>(loader, "loader").size(); });
}

tn_error* tn_data_loader_next(tn_data_loader* loader, const tn_monitor* monitor, tn_tensors** out) {
  return produce(__func__, out, [&] {
    // A callback may drop the caller's reference.
    const Ref<Loader> kept(&object_arg<Loader>(loader, "loader"));
    const UseLock::Hold hold = kept->lock.write("the data loader");
    Ref<Object> list;
    kept->next(monitor_arg(monitor),
               [&](NamedTensors batch) { list = box(out, std::move(batch)); });
    return list;
  });
}

tn_error* tn_data_loader_position(const tn_data_loader* loader, int64_t* epoch, int64_t* batch) {
  return produce(__func__, epoch, batch, [&] {
    const auto held = loader_to_read(loader);
    return std::pair(held->epoch(), held->batch());
  });
}

tn_error* tn_data_loader_seek(tn_data_loader* loader, int64_t epoch, int64_t batch) {
  return guard(__func__,
               [&] { write_arg<Loader>(loader, "loader", "the data loader")->seek(epoch, batch); });
}

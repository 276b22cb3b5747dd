// The C functions on images.
#include <tenon/media.h>

#include "pretrained/media/cancellation.h"
#include "pretrained/media/image/files.h"
#include "pretrained/media/image/processor.h"
#include "pretrained/media/preprocessor.h"

using namespace tenon::pretrained;

namespace {

// Larger batches are no faster, and take more memory.
constexpr size_t kImagesAtOnce = 8;

bool takes_images(const Model& model) {
  return get(tn_graph_input_names, model.module) == std::vector<std::string>{"pixel_values"};
}

const ImageProcessor& image_processor_of(const Model& model) {
  return model.once<ImageProcessor>("image processor", [&] {
    model.require_task(takes_images(model), "take images");
    const Entry& config = model.folder.config;
    return ImageProcessor(preprocessor_settings(model, "image_processor"),
                          config["model_type"].text(""),
                          config["num_channels"].integer(1, kMostWidth, 3));
  });
}

std::vector<Tensor> images_arg(tn_tensor* const* images, size_t count) {
  std::vector<Tensor> own;
  for (const tn_tensor* image : array_arg(images, count, "images")) own.push_back(retained(image));
  REQUIRE(count > 0, INVALID_ARGUMENT, "there are no images");
  return own;
}

Tensor pixel_batch(const ImageProcessor& processor, const std::vector<Tensor>& images, size_t begin,
                   size_t end) {
  std::vector<Tensor> batch;
  for (size_t i = begin; i < end; ++i) {
    batch.push_back(about(fmt::format("image {}", i),
                          [&] { return get(tn_unsqueeze, processor.pixel_values(images[i]), 0); }));
  }
  return concatenated(batch, 0);
}

}  // namespace

tn_error* tn_image_load(const char* path, tn_tensor** out) {
  return produce(__func__, out, [&] { return load_image(text_arg(path, "path")); });
}

tn_error* tn_image_decode(const void* data, size_t size, tn_tensor** out) {
  return produce(__func__, out, [&] {
    check_array(data, size, "data");
    return decode_image({static_cast<const char*>(data), size});
  });
}

tn_error* tn_pretrained_prepare_images(const tn_pretrained* model, tn_tensor* const* images,
                                       size_t count, tn_tensor** out) {
  return produce(__func__, out, [&] {
    const ImageProcessor& processor = image_processor_of(model_arg(model));
    return pixel_batch(processor, images_arg(images, count), 0, count);
  });
}

tn_error* tn_pretrained_classify_images(const tn_pretrained* model, tn_tensor* const* images,
                                        size_t count, const tn_monitor* monitor, tn_tensor** out) {
  return produce(__func__, out, [&] {
    const Model& own = model_arg(model);
    check_monitor(monitor);
    own.require_task(own.head == Head::kImageClassification, "classify images");
    const ImageProcessor& processor = image_processor_of(own);
    const std::vector<Tensor> given = images_arg(images, count);
    // An export may have a fixed batch, and images that are not brought to one size cannot share
    // one.
    const size_t at_once = own.family && processor.gives_one_size() ? kImagesAtOnce : 1;
    const Device device = device_of(own.module);
    const Cancellation cancellation(monitor);
    std::vector<Tensor> logits;
    for (size_t begin = 0; begin < count; begin += at_once) {
      const size_t end = std::min(count, begin + at_once);
      const Tensor pixels =
          get(tn_tensor_to_device, pixel_batch(processor, given, begin, end), device);
      logits.push_back(infer(own.module, {pixels}, cancellation.monitor()).at(0).second);
      check(tn_monitor_report(monitor, end, count));
    }
    return label_scores(own, concatenated(logits, 0));
  });
}

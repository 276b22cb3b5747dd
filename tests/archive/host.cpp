// A C++ program with exceptions of its own, and with functions named as those of Tenon's
// dependencies are. It runs in tests/data. Neither side may reach the other's code.
#include <tenon.h>
#include <tenon/media.h>
#include <tenon/onnx.h>
#include <tenon/segment.h>

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

int own_calls = 0;

void check(tn_error* error) {
  if (!error) return;
  const std::string message = tn_error_message(error);
  tn_error_destroy(error);
  throw std::runtime_error(message);
}

double square(double value) {
  const int64_t sizes[] = {1, 1};
  tn_tensor* x = nullptr;
  tn_tensor* y = nullptr;
  check(tn_full(sizes, 2, value, TN_FLOAT64, nullptr, &x));
  check(tn_matmul(x, x, &y));
  check(tn_tensor_item(y, &value));
  tn_tensor_destroy(x);
  tn_tensor_destroy(y);
  return value;
}

// Tenon's kernels must be registered before the program's own constructors run.
const double kNine = square(3);

void open_files() {
  tn_module* model = nullptr;
  check(tn_onnx_open("onnx/classifier-dynamo-18.onnx", nullptr, &model));
  tn_module_destroy(model);
  tn_volume* scan = nullptr;
  check(tn_volume_load("nnunet/flat/scan_0000.nii.gz", nullptr, &scan));
  tn_volume_destroy(scan);
  tn_tensor* image = nullptr;
  check(tn_image_load("pretrained/media/images/RGB.png", &image));
  tn_tensor_destroy(image);
  tn_tensor* sound = nullptr;
  check(tn_audio_load("pretrained/media/sounds/mono.mp3", 12345, nullptr, &sound));
  tn_tensor_destroy(sound);
}

bool fails_cleanly() {
  try {
    tn_module* model = nullptr;
    check(tn_onnx_open("missing.onnx", nullptr, &model));
  } catch (const std::runtime_error& error) {
    return std::string(error.what()).find("missing.onnx") != std::string::npos;
  }
  return false;
}

}  // namespace

extern "C" {
int inflate() { return ++own_calls; }
int crc32() { return ++own_calls; }
int gzread() { return ++own_calls; }
int png_create_read_struct() { return ++own_calls; }
int cblas_ddot() { return ++own_calls; }
}

int main() try {
  open_files();
  bool on_a_thread = false;
  std::thread([&] { on_a_thread = fails_cleanly(); }).join();
  const bool right = kNine == 9 && fails_cleanly() && on_a_thread && own_calls == 0;
  std::puts(right ? "right" : "wrong");
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::puts(error.what());
  return EXIT_FAILURE;
}

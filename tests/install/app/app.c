// An application that uses every library of an archive. Its twins in the other languages print the
// same lines, which are in expected.txt.
#include <stdio.h>
#include <stdlib.h>
#include <tenon.h>
#include <tenon/onnx.h>
#include <tenon/segment.h>
#include <tenon/tokenizer.h>

static tn_scope* scope;

static void check(tn_error* error) {
  if (!error) return;
  fprintf(stderr, "%s\n", tn_error_message(error));
  exit(1);
}

#define KEEP(handle, call) (check(call), check(tn_scope_adopt(scope, handle)))

static tn_tensor* floats(const float* values, const int64_t* sizes, size_t rank) {
  const size_t bytes = sizeof(float) * sizes[0] * (rank == 2 ? sizes[1] : 1);
  tn_tensor* x;
  KEEP(x, tn_tensor_create(values, bytes, sizes, rank, TN_FLOAT32, NULL, &x));
  return x;
}

static void print_inference(const char* label, tn_module* model, tn_tensor* x) {
  tn_tensor* y;
  float values[2];
  KEEP(y, tn_module_infer(model, x, &y));
  check(tn_tensor_read(y, values, sizeof values));
  printf("%s %.4f %.4f\n", label, values[0], values[1]);
}

static void train(void) {
  tn_tensor* x = floats((float[]){1, 2, 3, 4}, (int64_t[]){2, 2}, 2);
  tn_tensor* target = floats((float[]){1, 2}, (int64_t[]){2, 1}, 2);
  tn_linear_options* options;
  tn_module *model, *saved;
  tn_tensor *weight, *bias, *y, *loss;
  KEEP(options, tn_linear_options_create(2, 1, &options));
  KEEP(model, tn_linear_create(options, NULL, &model));
  KEEP(weight, tn_module_get_parameter(model, "weight", &weight));
  KEEP(bias, tn_module_get_parameter(model, "bias", &bias));
  check(tn_init_constant(weight, 0.5));
  check(tn_init_constant(bias, 0));

  tn_optimizer_options* sgd;
  tn_optimizer* optimizer;
  KEEP(sgd, tn_sgd_options_create(0.0625, &sgd));
  KEEP(optimizer, tn_optimizer_create_for_module(sgd, model, &optimizer));
  KEEP(y, tn_module_forward(model, x, &y));
  KEEP(loss, tn_mse_loss(y, target, NULL, &loss));
  check(tn_tensor_backward(loss, NULL, false));
  check(tn_optimizer_step(optimizer));

  check(tn_module_save(model, "modèle 模型.safetensors"));
  KEEP(saved, tn_module_open("modèle 模型.safetensors", NULL, &saved));
  print_inference("trained", saved, x);
}

static void multiply(void) {
  const int64_t sizes[] = {2, 2};
  double values[] = {100000001, 2, 3, 4};
  tn_tensor *a, *square;
  KEEP(a, tn_tensor_create(values, sizeof values, sizes, 2, TN_FLOAT64, NULL, &a));
  KEEP(square, tn_matmul(a, a, &square));
  check(tn_tensor_read(square, values, sizeof values));
  printf("product %.0f %.0f\n", values[1], values[2]);
}

static int is_missing(tn_error* error) {
  const tn_code code = tn_error_code(error);
  tn_error_destroy(error);
  return code == TN_ERROR_IO;
}

int main(void) {
  check(tn_scope_create(&scope));
  train();
  multiply();

  tn_module* model;
  KEEP(model, tn_onnx_open("model.onnx", NULL, &model));
  print_inference("onnx", model, floats((float[]){-8, 3}, (int64_t[]){2}, 1));

  // Each of these throws and catches an exception inside an optional library.
  tn_volume* volume;
  tn_tokenizer* tokenizer;
  printf("missing %d\n", is_missing(tn_volume_load("missing.nii", NULL, &volume)) +
                             is_missing(tn_tokenizer_load("missing.json", &tokenizer)));
  tn_scope_destroy(scope);
  return 0;
}

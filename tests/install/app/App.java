import java.util.stream.Stream;
import tenon.*;
import tenon.Module;

/** The twin of app.c. */
public final class App {
  public static void main(String[] args) {
    try (var _ = new Scope()) {
      Tensor x = Tensor.of(new float[] {1, 2, 3, 4}, 2, 2);
      var model = new Linear(2, 1);
      Init.constant(model.getParameter("weight"), 0.5);
      Init.constant(model.getParameter("bias"), 0);
      var optimizer = new Optimizer(new SgdOptions(0.0625), model);
      Functional.mseLoss(model.forward(x), Tensor.of(new float[] {1, 2}, 2, 1)).backward();
      optimizer.step();
      model.save("modèle 模型.safetensors");
      printInference("trained", Module.open("modèle 模型.safetensors"), x);

      Tensor a = Tensor.of(new double[] {100000001, 2, 3, 4}, 2, 2);
      double[] square = a.matmul(a).toDoubleArray();
      System.out.printf("product %.0f %.0f%n", square[1], square[2]);

      printInference("onnx", Onnx.open("model.onnx"), Tensor.of(new float[] {-8, 3}));

      Stream<Runnable> loads =
          Stream.of(() -> Volume.load("missing.nii"), () -> Tokenizer.load("missing.json"));
      System.out.println("missing " + loads.filter(App::isMissing).count());
    }
  }

  private static void printInference(String label, Module model, Tensor x) {
    float[] y = model.infer(x).toFloatArray();
    System.out.printf("%s %.4f %.4f%n", label, y[0], y[1]);
  }

  private static boolean isMissing(Runnable load) {
    try {
      load.run();
      return false;
    } catch (TenonException exception) {
      return exception.code() == ErrorCode.IO;
    }
  }
}

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import tenon.*;

/** Uses a jar that has the libraries inside, and fails unless they load from below args[0]. */
public final class BundleJob {
  public static void main(String[] args) throws IOException {
    try (var _ = new Scope()) {
      ModuleTests.aTrainedModelIsSavedAndOpened();
      OnnxTests.aModelOpensAsAGraphAndOnlyThenLoadsTheLibrary();
    }
    List<String> maps = Files.readAllLines(Path.of("/proc/self/maps"));
    for (String library : List.of("tenon.", "tenon_onnx")) {
      List<String> loaded = maps.stream().filter(line -> line.contains("/lib" + library)).toList();
      Check.that(!loaded.isEmpty());
      Check.equal(List.of(), loaded.stream().filter(line -> !line.contains(args[0])).toList());
    }
  }
}

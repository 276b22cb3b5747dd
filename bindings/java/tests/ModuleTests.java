import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalLong;
import tenon.*;
import tenon.Module;

final class ModuleTests {
  public static void optionsChainAndComeBack() {
    var options = new AvgPool3dOptions(2).stride(1, 2, 2).divisorOverride(1);
    var pool = new AvgPool3d(options);
    Check.values(pool.forward(Tensor.ones(1, 1, 3, 2, 2)), 8, 8);
    Check.that(pool.options().valueEquals(options));
    Check.equal(new long[] {1, 2, 2}, pool.options().stride());
    Check.equal(OptionalLong.of(1), options.divisorOverride());
    Check.equal(OptionalLong.empty(), options.clearDivisorOverride().divisorOverride());
    Check.sizes(new ZeroPad3d(1).forward(Tensor.ones(1, 1, 1, 1, 1)), 1, 1, 3, 3, 3);
    Check.equal(0.5, new AdamOptions().betas(0.5, 0.6).betas().beta1());
  }

  public static void modulesComeBackAsTheirClass() {
    Module model = Exchange.model();
    Check.equal(4L, ((Conv2d) model.getModule("0")).options().outChannels());
    Check.that(model.clone() instanceof Sequential);
    Check.that(model.children().get(2) instanceof Relu);
    List<String> visited = new ArrayList<>();
    model.apply(null, (path, module) -> visited.add(path + module.getClass().getSimpleName()));
    Check.equal(List.of("Sequential", "0Conv2d"), visited.subList(0, 2));
  }

  public static void stateDictsAreOrderedMaps() {
    var source = new Linear(2, 2);
    var target = new Linear(2, 2);
    Check.equal(List.of("weight", "bias"), List.copyOf(source.stateDict().keySet()));
    target.loadStateDict(source.stateDict());
    Check.close(source.getParameter("weight"), target.getParameter("weight"));
  }

  public static void aNameThatRepeatsIsNumbered() {
    var lstm = new Lstm(2, 3);
    Tensor x = Tensor.ones(4, 1, 2);
    var outputs = new Sequential(lstm).forwardInner(List.of(x), "0");
    Check.equal(List.of("0", "0:1", "0:2"), List.copyOf(outputs.keySet()));
    Check.close(lstm.forwardMany(x).get(2), outputs.get("0:2"));
  }

  public static void aTrainedModelIsSavedAndOpened() throws IOException {
    Module model = Exchange.model();
    List<Double> losses = Exchange.train(model);
    Check.that(losses.getLast() < losses.getFirst() / 4);
    model.setMetadata("note", "größe \ud83e\ude9a");
    String path = Check.temporaryFile();
    model.save(path);
    Module opened = Module.open(path);
    Check.close(model.infer(Exchange.input()), opened.infer(Exchange.input()));
    Check.equal("größe \ud83e\ude9a", opened.getMetadata("note"));
  }

  public static void voxelsBecomeAMask() {
    Tensor voxels = Tensor.of(new float[] {-1, 2, 3, -4}, 1, 2, 2);
    var scan = new Volume(voxels, 10, 0, 0, 0, 0, 10, 0, 0, 0, 0, 10, 0);
    Volume mask = new Segmenter(new Identity(), "RAS", 2, 2, 2).segment(scan);
    Check.values(mask.voxels(), 0, 1, 1, 0);
    Check.equal(2.0, mask.milliliters()[1]);
  }
}

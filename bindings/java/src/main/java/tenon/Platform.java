package tenon;

import java.lang.foreign.ValueLayout;
import java.util.Locale;

/** A system and a processor, named as Tenon's archives name them. */
record Platform(String system, String processor) {
  static Platform current() {
    if (ValueLayout.ADDRESS.byteSize() != Long.BYTES) {
      throw new UnsatisfiedLinkError("Tenon needs a 64-bit JVM");
    }
    return of(System.getProperty("os.name"), System.getProperty("os.arch"));
  }

  static Platform of(String osName, String osArch) {
    String word = osName.toLowerCase(Locale.ROOT).split(" ")[0];
    String system = word.equals("mac") ? "macos" : word;
    return new Platform(
        system,
        switch (osArch) {
          case "amd64" -> "x86_64";
          case "aarch64" -> system.equals("macos") ? "arm64" : osArch;
          default -> osArch;
        });
  }

  String fileName(String library) {
    return switch (system) {
      case "windows" -> library + ".dll";
      case "macos" -> "lib" + library + ".1.dylib";
      default -> "lib" + library + ".so.1";
    };
  }

  @Override
  public String toString() {
    return system + "-" + processor;
  }
}

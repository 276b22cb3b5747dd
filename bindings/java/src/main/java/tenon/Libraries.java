package tenon;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/**
 * Loads each native library when it is first needed. All come from one place, so that builds never
 * mix: the folder in the property {@code tenon.library.path}, else the jar, else the system.
 */
final class Libraries {
  private static final String CORE = "tenon";
  private static final Map<String, SymbolLookup> LOADED = new HashMap<>();

  // Null for the system's libraries.
  private static Path folder;

  private Libraries() {}

  static synchronized MemorySegment find(String library, String function) {
    return load(library)
        .find(function)
        .orElseThrow(
            () ->
                new UnsatisfiedLinkError(
                    "lib" + library + " has no " + function + ": it is older than this binding"));
  }

  private static SymbolLookup load(String library) {
    SymbolLookup lookup = LOADED.get(library);
    if (lookup == null) {
      if (library.equals(CORE)) {
        folder = chooseFolder();
      } else {
        // The system's loader then finds the core by its name, wherever it is.
        load(CORE);
      }
      lookup = open(Platform.current().fileName(library));
      LOADED.put(library, lookup);
    }
    return lookup;
  }

  private static Path chooseFolder() {
    String chosen = System.getProperty("tenon.library.path", "");
    try {
      return chosen.isEmpty() ? Bundle.unpack(Platform.current()) : Path.of(chosen);
    } catch (IOException exception) {
      throw failure("Cannot unpack Tenon's libraries from the jar: " + exception, exception);
    }
  }

  @SuppressWarnings("restricted")
  private static SymbolLookup open(String file) {
    try {
      return folder == null
          ? SymbolLookup.libraryLookup(file, Arena.global())
          : SymbolLookup.libraryLookup(folder.resolve(file), Arena.global());
    } catch (IllegalArgumentException exception) {
      String place =
          folder == null
              ? "the system's library path, and no jar has the libraries for " + Platform.current()
              : folder.toString();
      throw failure(
          "Cannot load "
              + file
              + ", or a library that it needs, from "
              + place
              + ". Set -Dtenon.library.path to a folder that has Tenon's libraries",
          exception);
    }
  }

  private static UnsatisfiedLinkError failure(String message, Exception cause) {
    UnsatisfiedLinkError error = new UnsatisfiedLinkError(message);
    error.initCause(cause);
    return error;
  }
}

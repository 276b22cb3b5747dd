package tenon;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Unpacks the native libraries that a jar carries, since a system loads only real files. They go
 * into a folder that only the user can write, and each is checked against its hash on every start.
 */
final class Bundle {
  // A line of sha256sum's. The name cannot leave the folder.
  private static final Pattern ENTRY = Pattern.compile("([0-9a-f]{64})  (\\w[\\w.+-]*)");

  private Bundle() {}

  /** Gives the folder that holds the platform's libraries, or null if no jar has them. */
  static Path unpack(Platform platform) throws IOException {
    String resources = "/META-INF/native/tenon/" + platform + "/";
    byte[] index;
    try (InputStream stream = Bundle.class.getResourceAsStream(resources + "SHA256SUMS")) {
      if (stream == null) {
        return null;
      }
      index = stream.readAllBytes();
    }
    String name = platform + "-" + HexFormat.of().formatHex(sha256().digest(index), 0, 12);
    try {
      return fill(PrivateFolder.cached(name), resources, index, false);
    } catch (IOException _) {
      return fill(PrivateFolder.temporary(), resources, index, true);
    }
  }

  private static Path fill(Path folder, String resources, byte[] index, boolean temporary)
      throws IOException {
    for (String line : new String(index, UTF_8).lines().toList()) {
      Matcher entry = ENTRY.matcher(line);
      if (!entry.matches()) {
        throw new IOException("SHA256SUMS has the line: " + line);
      }
      Path file = folder.resolve(entry.group(2));
      if (temporary) {
        file.toFile().deleteOnExit();
      }
      if (!hasHash(file, entry.group(1))) {
        extract(resources + entry.group(2), entry.group(1), file);
      }
    }
    return folder;
  }

  // By a rename, so that a process that starts at the same time never loads half a file.
  private static void extract(String resource, String hash, Path file) throws IOException {
    Path partial = Files.createTempFile(file.getParent(), "partial", null);
    try (InputStream stream = Bundle.class.getResourceAsStream(resource)) {
      try (OutputStream output = Files.newOutputStream(partial)) {
        if (stream == null || !copyAndHash(stream, output).equals(hash)) {
          throw new IOException(resource + " is missing or damaged");
        }
      }
      Files.move(partial, file, StandardCopyOption.ATOMIC_MOVE);
    } catch (IOException exception) {
      // Windows refuses to replace a file that such a process has written and loaded meanwhile.
      if (!hasHash(file, hash)) {
        throw exception;
      }
    } finally {
      Files.deleteIfExists(partial);
    }
  }

  private static boolean hasHash(Path file, String hash) throws IOException {
    if (!Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS)) {
      return false;
    }
    try (InputStream stream = Files.newInputStream(file)) {
      return copyAndHash(stream, OutputStream.nullOutputStream()).equals(hash);
    }
  }

  private static String copyAndHash(InputStream input, OutputStream output) throws IOException {
    MessageDigest digest = sha256();
    new DigestInputStream(input, digest).transferTo(output);
    return HexFormat.of().formatHex(digest.digest());
  }

  private static MessageDigest sha256() {
    try {
      return MessageDigest.getInstance("SHA-256");
    } catch (NoSuchAlgorithmException exception) {
      throw new AssertionError("Every JVM has SHA-256", exception);
    }
  }
}

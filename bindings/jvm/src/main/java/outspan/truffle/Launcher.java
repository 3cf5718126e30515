package outspan.truffle;

import java.io.File;
import java.io.IOException;
import java.util.Arrays;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.PolyglotException;
import org.graalvm.polyglot.Source;

/** Runs a program on GraalJS or GraalPy, in place of GraalVM's own launchers. */
public final class Launcher {
  private static final String USAGE =
      "usage: java outspan.truffle.Launcher [--LANGUAGE.Option=VALUE...] FILE.js|FILE.py"
          + " [ARGUMENT...]";

  private Launcher() {}

  public static void main(String[] words) {
    System.exit(run(words));
  }

  private static int run(String[] words) {
    var builder =
        Context.newBuilder().allowAllAccess(true).option("engine.WarnInterpreterOnly", "false");
    int first = 0;
    for (; first < words.length && words[first].startsWith("--"); first++) {
      var option = words[first].substring(2).split("=", 2);
      // GraalVM's launchers need these two flags, so upstream's commands have them.
      if (!option[0].equals("polyglot") && !option[0].equals("jvm")) {
        builder.option(option[0], option.length == 2 ? option[1] : "true");
      }
    }
    try {
      var file = first < words.length ? new File(words[first]) : null;
      var language = file == null ? null : Source.findLanguage(file);
      if (language == null) {
        System.err.println(USAGE);
        return 2;
      }
      boolean isPython = language.equals("python");
      if (isPython
          && Arrays.stream(words, 0, first).noneMatch(w -> w.startsWith("--python.PythonPath"))) {
        builder.option("python.PythonPath", file.getAbsoluteFile().getParent());
      }
      // Python's sys.argv starts with the program, and GraalJS's arguments do not.
      builder.arguments(
          language, Arrays.copyOfRange(words, isPython ? first : first + 1, words.length));
      return run(builder, Source.newBuilder(language, file).build());
    } catch (IOException | IllegalArgumentException error) {
      System.err.println(error + "\n" + USAGE);
      return 2;
    }
  }

  private static int run(Context.Builder builder, Source program) {
    try (var context = builder.build()) {
      context.eval(program);
      return 0;
    } catch (PolyglotException error) {
      if (error.isExit() && error.getSuppressed().length == 0) {
        return error.getExitStatus();
      }
      System.err.println(error.getMessage());
      for (var frame : error.getPolyglotStackTrace()) {
        if (frame.isGuestFrame()) {
          System.err.println("    at " + frame);
        }
      }
      Arrays.stream(error.getSuppressed())
          .forEach(atClose -> System.err.println(atClose.getMessage()));
      return 1;
    }
  }
}

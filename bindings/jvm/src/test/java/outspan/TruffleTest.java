package outspan;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static outspan.Fixtures.INCREMENT;
import static outspan.Fixtures.SIGNATURE;
import static outspan.Fixtures.assertFails;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.PolyglotException;
import org.graalvm.polyglot.TypeLiteral;
import org.graalvm.polyglot.Value;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class TruffleTest {
  private static final Context CONTEXT = builder().build();
  private static final Value CU = CONTEXT.eval("controller", "CU");

  @AfterAll
  static void close() {
    CONTEXT.close();
  }

  private static Context.Builder builder() {
    return Context.newBuilder().allowAllAccess(true).allowExperimentalOptions(true);
  }

  private static Value increment(Context context, String language) {
    return context.eval(language, "buildkernel").execute(INCREMENT, "increment", SIGNATURE);
  }

  @Test
  void everyOptionIsTakenAndShown() {
    for (var language : List.of("controller", "grcuda")) {
      var builder = builder().option("log." + language + ".com.nvidia.grcuda.level", "FINEST");
      var options = CONTEXT.eval(language, "getoptions()");
      assertEquals(Outspan.optionNames(language).size(), options.getHashSize());
      for (var name : Outspan.optionNames(language)) {
        builder.option(name, options.getHashValue(name).asString());
      }
      var name = language + ".DependencyPolicy";
      var other =
          options.getHashValue(name).asString().equals("no-const") ? "with-const" : "no-const";
      try (var context = builder.option(name, other).build()) {
        assertEquals(other, context.eval(language, "getoptions()").as(Map.class).get(name));
      }
    }
  }

  @Test
  void wrongOptionsAreRefused() {
    assertFails(
        IllegalArgumentException.class,
        "Could not find option with name grcuda.GPUs",
        () -> builder().option("grcuda.GPUs", "1").build());
    try (var context = builder().option("grcuda.ExecutionPolicy", "soon").build()) {
      assertFails(
          PolyglotException.class,
          "grcuda.ExecutionPolicy cannot be 'soon'.",
          () -> context.eval("grcuda", "CU"));
    }
  }

  @Test
  void aMapHasEntries() {
    var properties = CU.invokeMember("getdevice", 0).getMember("properties");
    var entries =
        new HashMap<Object, Object>(properties.as(new TypeLiteral<Map<String, Object>>() {}));
    assertEquals(1024L, entries.get("maxBlockDimX"));
    assertEquals(properties.getMemberKeys(), entries.keySet());
    assertNull(properties.getHashValue("nothing"));
    assertFalse(properties.hasHashEntry(1));
    assertFalse(CU.hasHashEntries());
  }

  @Test
  void elementsFitTheirOwnJavaTypes() {
    var floats = CONTEXT.eval("controller", "float[1]");
    floats.setArrayElement(0, 0.1);
    assertEquals(0.1f, floats.getArrayElement(0).asFloat());
    var ints = CONTEXT.eval("controller", "int[5]");
    Object[] values = {(byte) -1, (short) 2, 3L, 4f, CONTEXT.asValue(5d)};
    for (int i = 0; i < values.length; i++) {
      ints.setArrayElement(i, values[i]);
    }
    assertArrayEquals(new int[] {-1, 2, 3, 4, 5}, ints.as(int[].class));
    assertThrows(ArrayIndexOutOfBoundsException.class, () -> ints.getArrayElement(-1));
    assertEquals("DeviceArray(int[5])", ints.toString());
  }

  @Test
  void membersSayWhatTheyAre() {
    var array = CONTEXT.eval("controller", "int[1]");
    assertTrue(array.canInvokeMember("free"));
    assertFalse(
        array.canInvokeMember("pointer")
            || array.canInvokeMember("isMemoryFreed")
            || array.canExecute());
    assertNull(array.getMember("nothing"));
    assertFalse(CU.canInvokeMember("BLAS"));
    assertTrue(CU.getMemberKeys().contains("buildkernel"));
    assertFails(
        PolyglotException.class,
        "The library BLAS is not yet supported",
        () -> CU.getMember("BLAS"));
    assertEquals(array, array.invokeMember("copyFrom", List.of(1)));
  }

  @Test
  void hostArraysAndListsAreGridsAndEndsOfCopies() {
    // The first has no access to the host at all.
    for (var builder : List.of(Context.newBuilder("grcuda"), builder())) {
      try (var context = builder.build()) {
        var array = context.eval("grcuda", "int[4]");
        array.invokeMember("copyFrom", new int[] {1, 2, 3, 4});
        var kernel = increment(context, "grcuda");
        kernel.execute(new int[] {2, 1}, List.of(2L)).execute(array, (short) 4);
        kernel.execute(new Integer[] {1}, new float[] {1, 1}).execute(array, 1f);
        var longs = new long[4];
        array.getMember("copyTo").execute(longs);
        assertArrayEquals(new long[] {3, 3, 4, 5}, longs);
        var list = Arrays.asList(0, 0, 0);
        array.invokeMember("copyTo", list, 2);
        assertEquals(List.of(3, 3, 0), list);
        assertFails(
            PolyglotException.class,
            "Cannot copy 4 elements, as the list has 2.",
            () -> array.invokeMember("copyTo", new ArrayList<>(List.of(0, 0))));
        assertFails(
            PolyglotException.class,
            "The list given",
            () -> array.invokeMember("copyTo", List.of(0), 1));
      }
    }
  }

  @Test
  void theTwoLanguagesShareArrays() {
    var array = CONTEXT.eval("grcuda", "int[1]");
    increment(CONTEXT, "controller").execute(1, 1).execute(array, 1);
    assertEquals(1, array.getArrayElement(0).asInt());
  }

  @Test
  void closingWritesTheGraphAndThrowsAnUnseenFailure(@TempDir Path folder) throws IOException {
    var context = builder().option("grcuda.ExportDAG", folder.resolve("graph").toString()).build();
    increment(context, "grcuda").execute(1, 2).execute(context.eval("grcuda", "int[1]"), 2);
    var error = assertFails(PolyglotException.class, "Launch ", context::close);
    assertFalse(error.isInternalError());
    assertTrue(Files.readString(folder.resolve("graph.dot")).contains("1: increment"));
    context.close();
    assertThrows(IllegalStateException.class, () -> context.eval("grcuda", "CU"));
  }

  @Test
  void threadsShareAContext() throws Exception {
    try (var context = builder().build()) {
      Fixtures.inThreads(
          4,
          thread -> {
            var array = context.eval(thread % 2 == 0 ? "controller" : "grcuda", "int[1]");
            var launch = increment(context, "controller").execute(1, 1);
            for (int i = 0; i < 10; i++) {
              array.setArrayElement(0, array.getArrayElement(0).asInt() + thread);
              launch.execute(array, 1);
            }
            assertEquals(10 * (thread + 1), array.getArrayElement(0).asInt());
          });
    }
  }

  @Test
  void javaHandsAListOfArraysToJavaScript() {
    var parts =
        List.of(
            CU.invokeMember("DeviceArray", "float", 2), CU.invokeMember("DeviceArray", "float", 2));
    CONTEXT
        .eval("js", "(x, n) => { for (let i = 0; i < n; i++) x[i >> 1][i % 2] = i / 2; }")
        .execute(parts, 4);
    assertArrayEquals(new float[] {1, 1.5f}, parts.get(1).as(float[].class));
  }

  @Test
  void aFailureHasTheLineOfTheGuestProgram() {
    var program = "let cells = Polyglot.eval('grcuda', 'int[1]');\ncells[0] = 0.5;";
    var error =
        assertFails(PolyglotException.class, "An element", () -> CONTEXT.eval("js", program));
    assertEquals(2, error.getSourceLocation().getStartLine());
  }

  @Test
  void javaScriptPassesItsOwnArraysAndBigIntegers() {
    var program =
        """
        const a = Polyglot.eval('grcuda', 'long[3]'), list = [], typed = new Int32Array(2);
        a.copyFrom(new Float64Array([1, 2, 3]));
        a[2] = 2n ** 62n + 1n;
        a.copyTo(list, 2);
        a.copyTo(typed, 2);
        const policy = Polyglot.eval('grcuda', 'getoptions()')['grcuda.ExecutionPolicy'];
        [list.join(), typed.join(), String(a[3]), policy, a]
        """;
    var seen = CONTEXT.eval("js", program);
    assertEquals(List.of("1,2", "1,2", "undefined", "async"), seen.as(List.class).subList(0, 4));
    assertEquals((1L << 62) + 1, seen.getArrayElement(4).getArrayElement(2).asLong());
  }
}

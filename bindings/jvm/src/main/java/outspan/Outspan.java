package outspan;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * GrOUT's language {@code controller} and GrCUDA's {@code grcuda}, each of which connects to its
 * workers when it is first used. Any thread may use a context.
 */
public final class Outspan implements AutoCloseable {
  private final Handle handle;

  private Outspan(long address) {
    handle = new Handle(address, Native::releasePolyglot);
  }

  public static Outspan open() {
    return open(Map.of());
  }

  /**
   * Options have names like {@code controller.WorkersNetInfo} and {@code outspan.device_memory}.
   */
  public static Outspan open(Map<String, String> options) {
    Native.requireLibrary();
    var texts =
        options.entrySet().stream()
            .flatMap(option -> Stream.of(option.getKey(), option.getValue()))
            .map(text -> Argument.ofText(Native.name(text)))
            .toArray(Argument[]::new);
    return new Outspan(Native.open(new Argument(Kind.LIST, 0, texts)));
  }

  /** The full names of the options of {@code controller} or {@code grcuda}. */
  public static List<String> optionNames(String language) {
    Native.requireLibrary();
    return Results.names(Native.options(Native.name(language)));
  }

  public Cu controller() {
    return new Cu((OutspanObject) eval("controller", "CU"));
  }

  public Cu grcuda() {
    return new Cu((OutspanObject) eval("grcuda", "CU"));
  }

  /** The language may also be {@code js}, for functions that fill arrays. */
  public Object eval(String language, String expression) {
    return Results.adopt(Native.eval(handle, Argument.of(language), Argument.of(expression)));
  }

  /**
   * Waits for all launches, writes the timers and the graph if they were asked for, and lets the
   * workers go. Then it throws a failure that no call has thrown yet. Closing twice is harmless.
   */
  @Override
  public void close() {
    Native.close(handle);
  }
}

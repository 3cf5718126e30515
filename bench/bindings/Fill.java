import java.util.Locale;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.Value;
import outspan.DeviceArray;
import outspan.ElementType;
import outspan.Outspan;

/** Prints, as JSON, the nanoseconds that it takes to store each of N floats: java Fill.java N. */
public final class Fill {
  private static final int ROUNDS = 5;

  /** Every value is exact as a float, and none is the zero of new memory. */
  private static float valueAt(int index) {
    return (index & 0xFFFF) + 1;
  }

  private final int count;

  private Fill(int count) {
    this.count = count;
  }

  public static void main(String[] arguments) {
    if (arguments.length != 1 || !arguments[0].matches("[1-9][0-9]{0,8}")) {
      System.err.println("usage: java Fill.java N, with N from 1 to 999999999");
      System.exit(2);
    }
    var fill = new Fill(Integer.parseInt(arguments[0]));
    System.out.printf(
        Locale.ROOT,
        "{\"outspan\": %.2f, \"truffle\": %.2f, \"peer\": %.2f}%n",
        fill.plain(),
        fill.truffle(),
        fill.peer());
  }

  private double plain() {
    try (var outspan = Outspan.open()) {
      var cu = outspan.controller();
      return best(
          () -> cu.array(ElementType.FLOAT, count),
          array -> {
            for (int i = 0; i < count; i++) {
              array.set(i, valueAt(i));
            }
          },
          (DeviceArray array) -> {
            var contents = new float[count];
            array.copyTo(contents);
            array.free();
            return contents;
          });
    }
  }

  private double truffle() {
    var builder = Context.newBuilder().allowAllAccess(true);
    try (var context = builder.option("engine.WarnInterpreterOnly", "false").build()) {
      return best(
          () -> context.eval("controller", "float[" + count + "]"),
          array -> {
            for (int i = 0; i < count; i++) {
              array.setArrayElement(i, valueAt(i));
            }
          },
          (Value array) -> {
            var contents = new float[count];
            array.invokeMember("copyTo", contents);
            array.invokeMember("free");
            return contents;
          });
    }
  }

  private double peer() {
    return best(
        () -> new float[count],
        array -> {
          for (int i = 0; i < count; i++) {
            array[i] = valueAt(i);
          }
        },
        array -> array);
  }

  private <T> double best(Supplier<T> create, Consumer<T> fill, Function<T, float[]> drain) {
    long least = Long.MAX_VALUE;
    for (int round = 0; round < ROUNDS; round++) {
      T array = create.get();
      long start = System.nanoTime();
      fill.accept(array);
      least = Math.min(least, System.nanoTime() - start);
      float[] contents = drain.apply(array);
      for (int i = 0; i < count; i++) {
        if (contents[i] != valueAt(i)) {
          throw new AssertionError("Element " + i + " is " + contents[i] + ", not " + valueAt(i));
        }
      }
    }
    return (double) least / count;
  }
}

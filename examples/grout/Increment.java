import org.graalvm.polyglot.Context;
import org.graalvm.polyglot.Value;

/**
 * Adds 1 to each element of an array, in GrOUT's API. Run it with {@code ./dev exec java
 * examples/grout/Increment.java ["HOST:PORT, HOST:PORT"]}; without workers it runs on this machine.
 */
public final class Increment {
  private static final String KERNEL =
      """
      __global__ void increment(int *array, int n) {
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) array[i] += 1;
      }
      """;

  private Increment() {}

  public static void main(String[] arguments) {
    Context.Builder builder =
        Context.newBuilder().allowAllAccess(true).allowExperimentalOptions(true);
    if (arguments.length > 0) {
      builder.option("controller.WorkersNetInfo", arguments[0]);
    }
    try (Context context = builder.build()) {
      Value cu = context.eval("controller", "CU");
      Value kernel = cu.invokeMember("buildkernel", KERNEL, "increment", "pointer, sint32");
      Value array = cu.invokeMember("DeviceArray", "int", 100);
      for (int i = 0; i < 100; i++) {
        array.setArrayElement(i, i);
      }
      kernel.execute(1, 128).execute(array, 100);
      for (int i = 0; i < array.getArraySize(); i++) {
        System.out.println(array.getArrayElement(i).asInt());
      }
    }
  }
}

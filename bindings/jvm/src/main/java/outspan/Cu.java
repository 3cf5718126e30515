package outspan;

import java.util.stream.LongStream;
import java.util.stream.Stream;

/** The namespace {@code CU} of one language, with types for its commonest members. */
public final class Cu {
  private final OutspanObject namespace;

  Cu(OutspanObject namespace) {
    this.namespace = namespace;
  }

  /** For all other members. */
  public OutspanObject namespace() {
    return namespace;
  }

  /** A row-major array of zeroes. */
  public DeviceArray array(ElementType type, long size, long... innerSizes) {
    var arguments =
        Stream.concat(Stream.of(String.valueOf(type), size), LongStream.of(innerSizes).boxed());
    return (DeviceArray) namespace.invoke("DeviceArray", arguments.toArray());
  }

  /** The signature is like {@code "pointer, sint32"} or {@code "x: inout pointer float"}. */
  public Kernel buildKernel(String source, String name, String signature) {
    return (Kernel) namespace.invoke("buildkernel", source, name, signature);
  }

  /** Waits for all launches, and throws the earliest failure that no call has thrown yet. */
  public void synchronize() {
    namespace.invoke("cudaDeviceSynchronize");
  }
}

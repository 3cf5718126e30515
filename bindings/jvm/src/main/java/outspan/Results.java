package outspan;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;

/** Makes Java values of the C API's results. The native code calls the methods named "of...". */
final class Results {
  /** An object and its {@code outspan_object_info}. */
  record Described(
      Handle handle,
      String type,
      boolean isCallable,
      boolean isMap,
      long length,
      int dimensions,
      int element,
      long ownedBytes) {}

  /** What copyTo leaves to its caller to store. */
  record Store(Object[] items) {}

  private Results() {}

  static Object adopt(Object result) {
    if (result instanceof Object[] items) {
      return Arrays.stream(items).map(Results::adopt).toList();
    }
    return result instanceof Described object ? typed(object) : result;
  }

  static List<String> names(Object result) {
    return Arrays.stream((Object[]) result).map(String.class::cast).toList();
  }

  private static OutspanObject typed(Described object) {
    return switch (object.type) {
      case "DeviceArray" -> new DeviceArray(object);
      case "Kernel" -> new Kernel(object);
      case "ConfiguredKernel" -> new ConfiguredKernel(object);
      default -> object.isCallable ? new OutspanFunction(object) : new OutspanObject(object);
    };
  }

  static Object ofNumber(int kind, long bits) {
    return switch (kind) {
      case Kind.BOOLEAN -> Boolean.valueOf(bits != 0);
      case Kind.REAL -> Double.valueOf(Double.longBitsToDouble(bits));
      case Kind.UNSIGNED -> new BigInteger(Long.toUnsignedString(bits));
      default -> Long.valueOf(bits);
    };
  }

  static Object ofText(byte[] utf8) {
    return new String(utf8, StandardCharsets.UTF_8);
  }

  static Object ofObject(
      long address,
      String type,
      int isCallable,
      int isMap,
      long length,
      int dimensions,
      int element,
      long ownedBytes) {
    var handle = new Handle(address, Native::releaseObject);
    return new Described(
        handle, type, isCallable != 0, isMap != 0, length, dimensions, element, ownedBytes);
  }

  static Object ofItems(int kind, Object[] items) {
    return kind == Kind.STORE ? new Store(items) : items;
  }

  /** By the C API's {@code outspan_status}. */
  static Object ofFailure(int status, byte[] utf8) {
    var message = new String(utf8, StandardCharsets.UTF_8);
    return switch (status) {
      case 1 -> new CompileException(message);
      case 2 -> new ArgumentException(message);
      case 3 -> new KernelException(message);
      case 4 -> new CapacityException(message);
      case 5 -> new WorkerException(message);
      case 6 -> new IndexOutOfBoundsException(message);
      default -> new OutspanException(message);
    };
  }
}

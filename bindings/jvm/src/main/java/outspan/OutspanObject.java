package outspan;

import java.util.List;

/**
 * A namespace, a function, an array, a kernel, a device, a stream or a map. Any thread may use it.
 *
 * <p>An argument is null, a Boolean, a box of a primitive number, a BigInteger, a text, a Path, one
 * of these objects, an array of primitive numbers, or a List or an array of arguments. A result is
 * null, a Boolean, a Long, a BigInteger beyond that, a Double, a String, one of these objects, or a
 * List of results.
 */
public sealed class OutspanObject permits DeviceArray, OutspanFunction {
  final Handle handle;
  private final boolean isMap;

  OutspanObject(Results.Described object) {
    handle = object.handle();
    isMap = object.isMap();
  }

  /** Whether the members are entries, as with the options and a device's properties. */
  public final boolean isMap() {
    return isMap;
  }

  public final List<String> memberNames() {
    return Results.names(Native.members(handle));
  }

  /** Also true for the names that Outspan knows only to refuse them, such as BLAS. */
  public final boolean hasMember(String name) {
    return name != null && name.indexOf('\0') < 0 && Native.hasMember(handle, Native.name(name));
  }

  /** A method is a member that is an {@link OutspanFunction}. */
  public Object member(String name) {
    return Results.adopt(Native.member(handle, Native.name(name)));
  }

  /** Reads a member, and calls it. */
  public Object invoke(String name, Object... arguments) {
    return Results.adopt(Native.call(handle, Native.name(name), Argument.ofAll(arguments, false)));
  }

  @Override
  public final String toString() {
    return (String) Native.show(handle);
  }
}

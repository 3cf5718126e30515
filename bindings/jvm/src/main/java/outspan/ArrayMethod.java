package outspan;

/** A method read from an array. It goes through the array, which has Java's part of the work. */
final class ArrayMethod extends OutspanFunction {
  private final DeviceArray array;
  private final String name;

  ArrayMethod(Results.Described method, DeviceArray array, String name) {
    super(method);
    this.array = array;
    this.name = name;
  }

  @Override
  public Object call(Object... arguments) {
    return array.invoke(name, arguments);
  }
}

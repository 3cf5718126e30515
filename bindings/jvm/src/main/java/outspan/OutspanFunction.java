package outspan;

/** An object that can be called. */
public sealed class OutspanFunction extends OutspanObject
    permits ArrayMethod, ConfiguredKernel, Kernel {
  OutspanFunction(Results.Described object) {
    super(object);
  }

  public Object call(Object... arguments) {
    return Results.adopt(Native.call(handle, null, Argument.ofAll(arguments, false)));
  }
}

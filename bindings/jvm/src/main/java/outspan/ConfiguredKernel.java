package outspan;

/** A kernel with its grid and block. It can be launched many times. */
public final class ConfiguredKernel extends OutspanFunction {
  ConfiguredKernel(Results.Described object) {
    super(object);
  }

  /** Does not wait. A fault of the kernel is thrown by what next waits for it. */
  public void launch(Object... arguments) {
    call(arguments);
  }

  /** Tells how a launch with these arguments would be split, without running it. */
  public String explain(Object... arguments) {
    return (String) invoke("explain", arguments);
  }
}

package outspan;

/** A compiled kernel. */
public final class Kernel extends OutspanFunction {
  Kernel(Results.Described object) {
    super(object);
  }

  public ConfiguredKernel configure(int grid, int block) {
    return (ConfiguredKernel) call(grid, block);
  }

  /** The grid and the block have one to three sizes. */
  public ConfiguredKernel configure(int[] grid, int[] block, int sharedBytes) {
    return (ConfiguredKernel) call(grid, block, sharedBytes);
  }

  public String name() {
    return (String) member("name");
  }

  public long launchCount() {
    return (Long) member("launchCount");
  }
}

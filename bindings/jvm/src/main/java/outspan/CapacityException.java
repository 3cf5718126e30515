package outspan;

/** Something does not fit a device, host memory or a disk. */
public final class CapacityException extends OutspanException {
  private static final long serialVersionUID = 1;

  CapacityException(String message) {
    super(message);
  }
}

package outspan;

/** A launch left an array, failed an assertion or trapped. */
public final class KernelException extends OutspanException {
  private static final long serialVersionUID = 1;

  KernelException(String message) {
    super(message);
  }
}

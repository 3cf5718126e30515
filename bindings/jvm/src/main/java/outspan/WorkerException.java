package outspan;

/** A worker is unreachable, refuses the token or is lost. */
public final class WorkerException extends OutspanException {
  private static final long serialVersionUID = 1;

  WorkerException(String message) {
    super(message);
  }
}

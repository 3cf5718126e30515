package outspan;

/** The call itself is wrong, and did nothing. */
public final class ArgumentException extends OutspanException {
  private static final long serialVersionUID = 1;

  ArgumentException(String message) {
    super(message);
  }
}

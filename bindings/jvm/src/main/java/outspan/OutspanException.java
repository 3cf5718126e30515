package outspan;

/**
 * The base of Outspan's failures, whose messages name the cause and the cure. An index or a count
 * beyond an array is Java's own {@link IndexOutOfBoundsException}.
 */
public class OutspanException extends RuntimeException {
  private static final long serialVersionUID = 1;

  OutspanException(String message) {
    super(message);
  }
}

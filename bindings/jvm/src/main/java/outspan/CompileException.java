package outspan;

/** The source does not compile, has no such kernel, or uses what Outspan cannot run. */
public final class CompileException extends OutspanException {
  private static final long serialVersionUID = 1;

  CompileException(String message) {
    super(message);
  }
}

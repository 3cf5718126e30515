package outspan.truffle;

import com.oracle.truffle.api.CompilerDirectives.TruffleBoundary;
import com.oracle.truffle.api.exception.AbstractTruffleException;
import com.oracle.truffle.api.interop.ExceptionType;
import com.oracle.truffle.api.interop.UnknownIdentifierException;
import com.oracle.truffle.api.nodes.EncapsulatingNodeReference;
import com.oracle.truffle.api.nodes.Node;
import java.util.List;
import java.util.function.Supplier;
import outspan.OutspanException;

/** A failure as guest languages see it, with the members {@code name} and {@code message}. */
final class GuestError extends AbstractTruffleException {
  private static final long serialVersionUID = 1;
  private static final List<String> MEMBERS = List.of("name", "message");

  static {
    Messages.register(GuestError.class, ErrorMessages::new);
  }

  /** As in the other bindings: "KernelError", "IndexError" and so on. */
  private final String name;

  GuestError(RuntimeException failure) {
    this(failure, null);
  }

  /** The node gives the guest's stack trace its line. */
  GuestError(RuntimeException failure, Node caller) {
    super(
        failure.getMessage(),
        caller == null || caller.isAdoptable()
            ? caller
            : EncapsulatingNodeReference.getCurrent().get());
    name =
        failure instanceof IndexOutOfBoundsException
            ? "IndexError"
            : failure.getClass().getSimpleName().replace("Exception", "Error");
  }

  static Object translating(Node caller, Supplier<Object> work) {
    try {
      return work.get();
    } catch (OutspanException | IndexOutOfBoundsException failure) {
      throw new GuestError(failure, caller);
    }
  }

  private static final class ErrorMessages extends Messages {
    @Override
    public boolean isException(Object receiver) {
      return true;
    }

    @Override
    public RuntimeException throwException(Object receiver) {
      throw (GuestError) receiver;
    }

    @Override
    public ExceptionType getExceptionType(Object receiver) {
      return ExceptionType.RUNTIME_ERROR;
    }

    @Override
    public boolean hasExceptionMessage(Object receiver) {
      return true;
    }

    @Override
    @TruffleBoundary
    public Object getExceptionMessage(Object receiver) {
      return ((GuestError) receiver).getMessage();
    }

    @Override
    public boolean hasMembers(Object receiver) {
      return true;
    }

    @Override
    public Object getMembers(Object receiver, boolean includeInternal) {
      return new GuestList(MEMBERS);
    }

    @Override
    @TruffleBoundary
    public boolean isMemberReadable(Object receiver, String member) {
      return MEMBERS.contains(member);
    }

    @Override
    @TruffleBoundary
    public Object readMember(Object receiver, String member) throws UnknownIdentifierException {
      return switch (member) {
        case "name" -> ((GuestError) receiver).name;
        case "message" -> getExceptionMessage(receiver);
        default -> throw UnknownIdentifierException.create(member);
      };
    }

    @Override
    public Object toDisplayString(Object receiver, boolean allowSideEffects) {
      return getExceptionMessage(receiver);
    }
  }
}

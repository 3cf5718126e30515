package outspan.truffle;

import com.oracle.truffle.api.CompilerDirectives.TruffleBoundary;
import com.oracle.truffle.api.interop.InvalidArrayIndexException;
import com.oracle.truffle.api.interop.TruffleObject;
import java.util.List;

/** A read-only list of guest values. */
record GuestList(List<?> items) implements TruffleObject {
  static {
    Messages.register(GuestList.class, ListMessages::new);
  }

  private static final class ListMessages extends Messages {
    @Override
    public boolean hasArrayElements(Object receiver) {
      return true;
    }

    @Override
    @TruffleBoundary
    public long getArraySize(Object receiver) {
      return ((GuestList) receiver).items.size();
    }

    @Override
    public boolean isArrayElementReadable(Object receiver, long index) {
      return index >= 0 && index < getArraySize(receiver);
    }

    @Override
    @TruffleBoundary
    public Object readArrayElement(Object receiver, long index) throws InvalidArrayIndexException {
      if (!isArrayElementReadable(receiver, index)) {
        throw InvalidArrayIndexException.create(index);
      }
      return ((GuestList) receiver).items.get((int) index);
    }

    @Override
    @TruffleBoundary
    public Object toDisplayString(Object receiver, boolean allowSideEffects) {
      return ((GuestList) receiver).items.toString();
    }
  }
}

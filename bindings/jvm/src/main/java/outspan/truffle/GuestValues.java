package outspan.truffle;

import com.oracle.truffle.api.CompilerDirectives;
import com.oracle.truffle.api.TruffleLanguage.Env;
import com.oracle.truffle.api.exception.AbstractTruffleException;
import com.oracle.truffle.api.interop.InteropLibrary;
import com.oracle.truffle.api.interop.InvalidArrayIndexException;
import com.oracle.truffle.api.interop.TruffleObject;
import com.oracle.truffle.api.interop.UnsupportedMessageException;
import com.oracle.truffle.api.interop.UnsupportedTypeException;
import java.math.BigInteger;
import java.util.AbstractList;
import java.util.Arrays;
import java.util.List;
import outspan.OutspanObject;

/** Converts between the values of the plain API and those of Truffle's interop. */
final class GuestValues {
  private static final InteropLibrary INTEROP = InteropLibrary.getUncached();

  private GuestValues() {}

  static Object toGuest(Env env, Object result) {
    if (result instanceof OutspanObject object) {
      return new GuestObject(env, object);
    } else if (result instanceof List<?> list) {
      return new GuestList(list.stream().map(item -> toGuest(env, item)).toList());
    }
    return result == null || result instanceof BigInteger ? env.asGuestValue(result) : result;
  }

  static Object[] allToPlain(Env env, Object[] arguments) {
    return Arrays.stream(arguments).map(argument -> toPlain(env, argument)).toArray();
  }

  /** What has no counterpart stays as it is, for the callee to say what it wanted instead. */
  static Object toPlain(Env env, Object value) {
    if (value instanceof Number && !(value instanceof TruffleObject)) {
      return value;
    } else if (value instanceof GuestObject guest) {
      return guest.object();
    }
    try {
      if (INTEROP.isNull(value)) {
        return null;
      } else if (INTEROP.isBoolean(value)) {
        return INTEROP.asBoolean(value);
      } else if (INTEROP.isString(value)) {
        return INTEROP.asString(value);
      } else if (INTEROP.fitsInBigInteger(value)) {
        return INTEROP.asBigInteger(value);
      } else if (INTEROP.fitsInDouble(value)) {
        return INTEROP.asDouble(value);
      }
      var own = env.isHostObject(value) ? env.asHostObject(value) : value;
      return INTEROP.hasArrayElements(value) && !isArrayOfPrimitives(own)
          ? new ListView(env, value, INTEROP.getArraySize(value))
          : own;
    } catch (UnsupportedMessageException error) {
      throw CompilerDirectives.shouldNotReachHere(error);
    }
  }

  private static boolean isArrayOfPrimitives(Object value) {
    return value.getClass().isArray() && !(value instanceof Object[]);
  }

  /** Another language's list, which copyTo can write through. */
  private static final class ListView extends AbstractList<Object> {
    private final Env env;
    private final Object list;
    private final int size;

    ListView(Env env, Object list, long size) {
      if (size > Integer.MAX_VALUE) {
        throw new IndexOutOfBoundsException(
            "A list of " + size + " elements is too long to pass. Copy it in parts.");
      }
      this.env = env;
      this.list = list;
      this.size = (int) size;
    }

    @Override
    public int size() {
      return size;
    }

    @Override
    public Object get(int index) {
      try {
        return toPlain(env, INTEROP.readArrayElement(list, index));
      } catch (InvalidArrayIndexException | UnsupportedMessageException error) {
        throw new GuestError(
            new IndexOutOfBoundsException(
                "Element " + index + " of a list cannot be read. Pass a list without gaps."));
      }
    }

    /** Returns null, as no caller wants the old element. */
    @Override
    public Object set(int index, Object element) {
      try {
        INTEROP.writeArrayElement(list, index, element);
        return null;
      } catch (InvalidArrayIndexException
          | UnsupportedMessageException
          | UnsupportedTypeException error) {
        throw index < size
            ? new UnsupportedOperationException(error)
            : new IndexOutOfBoundsException(index);
      } catch (AbstractTruffleException error) {
        // A list of the host refuses in Java's way, which the plain API explains.
        if (env.isHostException(error)
            && env.asHostException(error) instanceof UnsupportedOperationException refusal) {
          throw refusal;
        }
        throw error;
      }
    }
  }
}

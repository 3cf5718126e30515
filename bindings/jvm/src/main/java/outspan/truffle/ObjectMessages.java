package outspan.truffle;

import com.oracle.truffle.api.CompilerDirectives.TruffleBoundary;
import com.oracle.truffle.api.interop.InteropLibrary;
import com.oracle.truffle.api.interop.InvalidArrayIndexException;
import com.oracle.truffle.api.interop.UnknownIdentifierException;
import com.oracle.truffle.api.interop.UnknownKeyException;
import com.oracle.truffle.api.interop.UnsupportedMessageException;
import com.oracle.truffle.api.utilities.TriState;
import java.util.List;
import java.util.function.Supplier;
import outspan.DeviceArray;
import outspan.OutspanException;
import outspan.OutspanFunction;
import outspan.OutspanObject;

/**
 * What a {@link GuestObject} answers. A missing index, member or key is reported in interop's own
 * way, which each language turns into its usual error.
 */
final class ObjectMessages extends Messages {
  private static OutspanObject objectOf(Object receiver) {
    return ((GuestObject) receiver).object();
  }

  private Object resultOf(Object receiver, Supplier<Object> work) {
    return GuestValues.toGuest(((GuestObject) receiver).env(), GuestError.translating(this, work));
  }

  private static Object[] plain(Object receiver, Object[] arguments) {
    return GuestValues.allToPlain(((GuestObject) receiver).env(), arguments);
  }

  @Override
  @TruffleBoundary
  public Object toDisplayString(Object receiver, boolean allowSideEffects) {
    return receiver.toString();
  }

  @Override
  protected TriState isIdenticalOrUndefined(Object receiver, Object other) {
    return other instanceof GuestObject
        ? TriState.valueOf(objectOf(receiver) == objectOf(other))
        : TriState.UNDEFINED;
  }

  @Override
  @TruffleBoundary
  public int identityHashCode(Object receiver) {
    return System.identityHashCode(objectOf(receiver));
  }

  // Calls

  @Override
  public boolean isExecutable(Object receiver) {
    return objectOf(receiver) instanceof OutspanFunction;
  }

  @Override
  @TruffleBoundary
  public Object execute(Object receiver, Object... arguments) throws UnsupportedMessageException {
    if (objectOf(receiver) instanceof OutspanFunction function) {
      return resultOf(receiver, () -> function.call(plain(receiver, arguments)));
    }
    throw UnsupportedMessageException.create();
  }

  // Members

  @Override
  public boolean hasMembers(Object receiver) {
    return true;
  }

  @Override
  @TruffleBoundary
  public Object getMembers(Object receiver, boolean includeInternal) {
    return new GuestList(objectOf(receiver).memberNames());
  }

  @Override
  @TruffleBoundary
  public boolean isMemberReadable(Object receiver, String member) {
    return objectOf(receiver).hasMember(member);
  }

  /** Taking an array's address brings all of it to the host. */
  @Override
  @TruffleBoundary
  public boolean hasMemberReadSideEffects(Object receiver, String member) {
    return hasArrayElements(receiver) && "pointer".equals(member);
  }

  @Override
  @TruffleBoundary
  public boolean isMemberInvocable(Object receiver, String member) {
    if (!isMemberReadable(receiver, member) || hasMemberReadSideEffects(receiver, member)) {
      return false;
    }
    try {
      return objectOf(receiver).member(member) instanceof OutspanFunction;
    } catch (OutspanException refusal) {
      return false;
    }
  }

  @Override
  @TruffleBoundary
  public Object readMember(Object receiver, String member) throws UnknownIdentifierException {
    requireMember(receiver, member);
    return resultOf(receiver, () -> objectOf(receiver).member(member));
  }

  @Override
  @TruffleBoundary
  public Object invokeMember(Object receiver, String member, Object... arguments)
      throws UnknownIdentifierException {
    requireMember(receiver, member);
    return resultOf(receiver, () -> objectOf(receiver).invoke(member, plain(receiver, arguments)));
  }

  private void requireMember(Object receiver, String member) throws UnknownIdentifierException {
    if (!isMemberReadable(receiver, member)) {
      throw UnknownIdentifierException.create(member);
    }
  }

  // Elements

  @Override
  public boolean hasArrayElements(Object receiver) {
    return objectOf(receiver) instanceof DeviceArray;
  }

  @Override
  public long getArraySize(Object receiver) throws UnsupportedMessageException {
    return arrayOf(receiver).length();
  }

  @Override
  public boolean isArrayElementReadable(Object receiver, long index) {
    return objectOf(receiver) instanceof DeviceArray array && index >= 0 && index < array.length();
  }

  /** Also true of a row, so that a language that asks first gets to the error that explains. */
  @Override
  public boolean isArrayElementModifiable(Object receiver, long index) {
    return isArrayElementReadable(receiver, index);
  }

  @Override
  @TruffleBoundary
  public Object readArrayElement(Object receiver, long index)
      throws UnsupportedMessageException, InvalidArrayIndexException {
    var array = arrayWith(receiver, index);
    return resultOf(receiver, () -> array.get(index));
  }

  @Override
  @TruffleBoundary
  public void writeArrayElement(Object receiver, long index, Object value)
      throws UnsupportedMessageException, InvalidArrayIndexException {
    var array = arrayWith(receiver, index);
    try {
      array.set(index, GuestValues.toPlain(((GuestObject) receiver).env(), value));
    } catch (OutspanException | IndexOutOfBoundsException failure) {
      throw new GuestError(failure, this);
    }
  }

  private static DeviceArray arrayOf(Object receiver) throws UnsupportedMessageException {
    if (objectOf(receiver) instanceof DeviceArray array) {
      return array;
    }
    throw UnsupportedMessageException.create();
  }

  private DeviceArray arrayWith(Object receiver, long index)
      throws UnsupportedMessageException, InvalidArrayIndexException {
    var array = arrayOf(receiver);
    if (!isArrayElementReadable(receiver, index)) {
      throw InvalidArrayIndexException.create(index);
    }
    return array;
  }

  // Entries

  @Override
  public boolean hasHashEntries(Object receiver) {
    return objectOf(receiver).isMap();
  }

  @Override
  @TruffleBoundary
  public long getHashSize(Object receiver) throws UnsupportedMessageException {
    return mapOf(receiver).memberNames().size();
  }

  @Override
  @TruffleBoundary
  public boolean isHashEntryReadable(Object receiver, Object key) {
    return hasHashEntries(receiver) && objectOf(receiver).hasMember(nameIn(receiver, key));
  }

  @Override
  @TruffleBoundary
  public Object readHashValue(Object receiver, Object key)
      throws UnsupportedMessageException, UnknownKeyException {
    var map = mapOf(receiver);
    if (!isHashEntryReadable(receiver, key)) {
      throw UnknownKeyException.create(key);
    }
    return resultOf(receiver, () -> map.member(nameIn(receiver, key)));
  }

  @Override
  @TruffleBoundary
  public Object getHashEntriesIterator(Object receiver) throws UnsupportedMessageException {
    var map = mapOf(receiver);
    var entries =
        resultOf(
            receiver,
            () -> map.memberNames().stream().map(name -> List.of(name, map.member(name))).toList());
    return InteropLibrary.getUncached().getIterator(entries);
  }

  private OutspanObject mapOf(Object receiver) throws UnsupportedMessageException {
    if (!hasHashEntries(receiver)) {
      throw UnsupportedMessageException.create();
    }
    return objectOf(receiver);
  }

  /** Null unless the key is a text. */
  private static String nameIn(Object receiver, Object key) {
    return GuestValues.toPlain(((GuestObject) receiver).env(), key) instanceof String name
        ? name
        : null;
  }
}

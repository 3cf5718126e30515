package outspan;

import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.stream.LongStream;

/**
 * An array, or a live view of one of its rows. An access waits for the launches that it conflicts
 * with. The memory is freed by {@link #free}, or when the array and its rows are garbage.
 *
 * <p>The getters for primitives give the exact value of an element of any type, or throw.
 */
public final class DeviceArray extends OutspanObject implements Iterable<Object> {
  /** However small, an array may take one of the some 65,000 mappings that Linux allows. */
  private static final long LEAST_WEIGHT = 64 << 10;

  private final long length;
  private final int dimensions;
  private final ElementType elementType;

  /** Keeps the handle that is weighed with the memory alive as long as a row holds that memory. */
  private final DeviceArray parent;

  DeviceArray(Results.Described array) {
    this(array, null);
    handle.hold(Math.max(array.ownedBytes(), LEAST_WEIGHT));
  }

  private DeviceArray(Results.Described array, DeviceArray parent) {
    super(array);
    length = array.length();
    dimensions = array.dimensions();
    elementType = ElementType.withCode(array.element());
    this.parent = parent;
  }

  /** The size of the first dimension. */
  public long length() {
    return length;
  }

  public int dimensions() {
    return dimensions;
  }

  public ElementType elementType() {
    return elementType;
  }

  /** A row, or in the last dimension a Byte, Short, Integer, Long, Float or Double. */
  public Object get(long index) {
    if (dimensions > 1) {
      return row(index);
    }
    long bits = Native.getBits(handle, index);
    if (elementType.isReal()) {
      return elementType.box(Double.longBitsToDouble(bits));
    }
    return elementType.box(bits);
  }

  public DeviceArray row(long index) {
    if (dimensions == 1) {
      throw new ArgumentException(this + " has no rows. Read its elements with get.");
    }
    return new DeviceArray((Results.Described) Native.get(handle, index), this);
  }

  public double getDouble(long index) {
    long bits = bitsAt(index);
    if (elementType.isReal()) {
      return Double.longBitsToDouble(bits);
    }
    requireExact((long) (double) bits == bits && bits != Long.MAX_VALUE, index, "a double");
    return bits;
  }

  public float getFloat(long index) {
    double value = getDouble(index);
    requireExact((float) value == value || Double.isNaN(value), index, "a float");
    return (float) value;
  }

  public long getLong(long index) {
    long bits = bitsAt(index);
    if (!elementType.isReal()) {
      return bits;
    }
    double value = Double.longBitsToDouble(bits);
    requireExact((long) value == value && value < 0x1p63, index, "an integer");
    return (long) value;
  }

  public int getInt(long index) {
    long value = getLong(index);
    requireExact((int) value == value, index, "an int");
    return (int) value;
  }

  /** An array of integers takes only what is in its range. */
  public void set(long index, long value) {
    Native.setInteger(handle, index, value);
  }

  /** An array of floats rounds the value. One of integers takes only whole numbers in its range. */
  public void set(long index, double value) {
    Native.setReal(handle, index, value);
  }

  public void set(long index, Object value) {
    if (value instanceof Float || value instanceof Double) {
      set(index, ((Number) value).doubleValue());
    } else if (value instanceof Integer || value instanceof Long) {
      set(index, ((Number) value).longValue());
    } else {
      Native.set(handle, index, Argument.of(value));
    }
  }

  /** Sets all elements from an array of primitives, a List, another DeviceArray or an address. */
  public void copyFrom(Object source) {
    invoke("copyFrom", source);
  }

  public void copyFrom(Object source, long count) {
    invoke("copyFrom", source, count);
  }

  /** The target is what {@link #copyFrom} takes. A List gets the boxes that {@link #get} gives. */
  public void copyTo(Object target) {
    invoke("copyTo", target);
  }

  public void copyTo(Object target, long count) {
    invoke("copyTo", target, count);
  }

  /** Any later use of the array or its rows throws, as does a second free. */
  public void free() {
    invoke("free");
  }

  public boolean isMemoryFreed() {
    return (Boolean) member("isMemoryFreed");
  }

  @Override
  public Iterator<Object> iterator() {
    return LongStream.range(0, length).mapToObj(this::get).iterator();
  }

  @Override
  public Object member(String name) {
    var member = Native.member(handle, Native.name(name));
    return member instanceof Results.Described method
        ? new ArrayMethod(method, this, name)
        : member;
  }

  @Override
  public Object invoke(String name, Object... arguments) {
    var lent = Argument.ofAll(arguments, "copyTo".equals(name));
    var result = Native.call(handle, Native.name(name), lent);
    if (result instanceof Results.Store store) {
      storeIn(arguments[0], store.items());
    } else if ("free".equals(name)) {
      handle.hold(0);
    }
    // The copies return the array. A second object for it would count its memory twice.
    return result == null ? null : this;
  }

  private void storeIn(Object target, Object[] elements) {
    @SuppressWarnings("unchecked")
    var list = target instanceof Object[] array ? Arrays.asList(array) : (List<Object>) target;
    try {
      // The last comes first, so that a list that is too short stays as it was.
      for (int i = elements.length - 1; i >= 0; i--) {
        list.set(i, elementType.box((Number) elements[i]));
      }
    } catch (IndexOutOfBoundsException error) {
      throw new IndexOutOfBoundsException(
          "Cannot copy "
              + elements.length
              + " elements, as the list has "
              + list.size()
              + ". Give a smaller count.");
    } catch (UnsupportedOperationException | ArrayStoreException | ClassCastException error) {
      throw new ArgumentException(
          "The list given to 'copyTo' is read-only or cannot hold elements of type "
              + elementType
              + ". Pass one that can.");
    }
  }

  private long bitsAt(long index) {
    if (dimensions > 1) {
      throw new ArgumentException("The elements of " + this + " are rows. Take one with row.");
    }
    return Native.getBits(handle, index);
  }

  private void requireExact(boolean isExact, long index, String wanted) {
    if (!isExact) {
      throw new ArgumentException(
          "Element "
              + index
              + " is "
              + get(index)
              + ", which "
              + wanted
              + " cannot hold. Read it as type "
              + elementType
              + ".");
    }
  }
}

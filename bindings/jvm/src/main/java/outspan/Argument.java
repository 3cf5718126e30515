package outspan;

import java.math.BigInteger;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/**
 * A Java value on its way to the C API.
 *
 * @param bits a number, or the {@code outspan_element} of a buffer
 * @param content the UTF-8 of a text, a handle, an array of arguments, or an array of primitives
 */
record Argument(int kind, long bits, Object content) {
  private static final int DEEPEST_LIST = 32;
  private static final Argument FOREIGN = new Argument(Kind.FOREIGN, 0, null);

  static Argument of(Object value) {
    return of(value, 0);
  }

  /** The arguments of a call. The callee may write to the first only if {@code fillsFirst}. */
  static Argument ofAll(Object[] values, boolean fillsFirst) {
    // Java passes a lone null as the array itself.
    var given = values == null ? new Object[1] : values;
    var items = new Argument[given.length];
    Arrays.setAll(items, i -> of(given[i]));
    if (fillsFirst && items.length > 0 && items[0].kind == Kind.CONST_BUFFER) {
      items[0] = new Argument(Kind.BUFFER, items[0].bits, items[0].content);
    }
    return new Argument(Kind.LIST, 0, items);
  }

  static Argument ofText(byte[] utf8) {
    return new Argument(Kind.TEXT, 0, utf8);
  }

  private static Argument of(Object value, int depth) {
    if (value == null) {
      return new Argument(Kind.NONE, 0, null);
    } else if (value instanceof OutspanObject object) {
      return new Argument(Kind.OBJECT, 0, object.handle);
    } else if (value instanceof Number number) {
      return ofNumber(number);
    } else if (value instanceof Boolean truth) {
      return new Argument(Kind.BOOLEAN, truth ? 1 : 0, null);
    } else if (value instanceof CharSequence
        || value instanceof Character
        || value instanceof Path) {
      return ofText(value.toString().getBytes(StandardCharsets.UTF_8));
    } else if (value instanceof List<?> || value instanceof Object[]) {
      return ofList(value, depth);
    }
    var element = ElementType.heldBy(value);
    return element == null ? FOREIGN : new Argument(Kind.CONST_BUFFER, element.code, value);
  }

  private static Argument ofNumber(Number number) {
    if (number instanceof Integer
        || number instanceof Long
        || number instanceof Short
        || number instanceof Byte) {
      return new Argument(Kind.INTEGER, number.longValue(), null);
    } else if (number instanceof BigInteger big && big.bitLength() < Long.SIZE) {
      return new Argument(Kind.INTEGER, big.longValue(), null);
    } else if (number instanceof BigInteger big
        && big.signum() > 0
        && big.bitLength() == Long.SIZE) {
      return new Argument(Kind.UNSIGNED, big.longValue(), null);
    } else if (number instanceof Double
        || number instanceof Float
        || number instanceof BigInteger) {
      return new Argument(Kind.REAL, Double.doubleToRawLongBits(number.doubleValue()), null);
    }
    return FOREIGN;
  }

  private static Argument ofList(Object list, int depth) {
    if (depth == DEEPEST_LIST) {
      throw new ArgumentException(
          "A list holds itself, or lists more than 32 deep. Pass a flatter one.");
    }
    var items = list instanceof Object[] array ? array : ((List<?>) list).toArray();
    var arguments = Arrays.stream(items).map(item -> of(item, depth + 1)).toArray(Argument[]::new);
    return new Argument(Kind.LIST, 0, arguments);
  }
}

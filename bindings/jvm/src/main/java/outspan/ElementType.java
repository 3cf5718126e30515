package outspan;

import java.util.Locale;

/** The types of a {@link DeviceArray}'s elements, as CUDA names them. */
public enum ElementType {
  /** Java's {@code byte}. */
  CHAR(0, byte[].class),
  SHORT(1, short[].class),
  INT(2, int[].class),
  LONG(3, long[].class),
  FLOAT(8, float[].class),
  DOUBLE(9, double[].class);

  private static final ElementType[] ALL = values();

  /** The C API's {@code outspan_element}. */
  final int code;

  private final Class<?> arrayClass;

  ElementType(int code, Class<?> arrayClass) {
    this.code = code;
    this.arrayClass = arrayClass;
  }

  static ElementType withCode(int code) {
    for (var type : ALL) {
      if (type.code == code) {
        return type;
      }
    }
    throw new OutspanException("The jar is older than liboutspan. Build both from one version.");
  }

  /** Null unless the value is a Java array of one of these types. */
  static ElementType heldBy(Object value) {
    for (var type : ALL) {
      if (type.arrayClass.isInstance(value)) {
        return type;
      }
    }
    return null;
  }

  boolean isReal() {
    return this == FLOAT || this == DOUBLE;
  }

  /** In this type's own box. */
  Object box(Number element) {
    return switch (this) {
      case CHAR -> Byte.valueOf(element.byteValue());
      case SHORT -> Short.valueOf(element.shortValue());
      case INT -> Integer.valueOf(element.intValue());
      case FLOAT -> Float.valueOf(element.floatValue());
      case LONG, DOUBLE -> element;
    };
  }

  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT);
  }
}

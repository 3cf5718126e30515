package outspan;

/** The C API's {@code outspan_value_kind}. */
final class Kind {
  static final int NONE = 0;
  static final int BOOLEAN = 1;
  static final int INTEGER = 2;
  static final int UNSIGNED = 3;
  static final int REAL = 4;
  static final int TEXT = 5;
  static final int OBJECT = 6;
  static final int LIST = 7;
  static final int BUFFER = 8;
  static final int CONST_BUFFER = 9;
  static final int FOREIGN = 10;
  static final int STORE = 11;

  private Kind() {}
}

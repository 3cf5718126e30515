package outspan;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static outspan.Fixtures.INCREMENT;
import static outspan.Fixtures.SIGNATURE;
import static outspan.Fixtures.assertFails;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;

final class DeviceArrayTest {
  private static final Outspan OUTSPAN = Outspan.open();
  private static final Cu CU = OUTSPAN.controller();

  @AfterAll
  static void close() {
    OUTSPAN.close();
  }

  @Test
  void everyTypeOfJavaArrayIsCopiedBothWays() {
    Object[] sources = {
      new byte[] {-128, 127}, new short[] {-32768, 1}, new int[] {Integer.MIN_VALUE, 1},
      new long[] {Long.MAX_VALUE, -1}, new float[] {-0f, Float.NaN}, new double[] {0.1, -0d}
    };
    Object[] targets = {
      new byte[2], new short[2], new int[2], new long[2], new float[2], new double[2]
    };
    var firsts = new ArrayList<Object>();
    for (var type : ElementType.values()) {
      var array = CU.array(type, 2);
      array.copyFrom(sources[type.ordinal()]);
      array.copyTo(targets[type.ordinal()]);
      firsts.add(array.get(0));
      assertEquals(type, array.elementType());
    }
    assertArrayEquals(sources, targets);
    assertEquals(
        List.of((byte) -128, (short) -32768, Integer.MIN_VALUE, Long.MAX_VALUE, -0f, 0.1), firsts);
  }

  @Test
  void aPartialCopyConvertsAndLeavesTheRest() {
    var array = CU.array(ElementType.INT, 2, 2);
    array.copyFrom(new double[][] {{1, 2}, {3, 4}});
    float[] target = {9, 9, 9, 9, 9};
    array.copyTo(target, 3);
    assertArrayEquals(new float[] {1, 2, 3, 9, 9}, target);
    assertSame(array, ((OutspanFunction) array.member("copyTo")).call(target));
    assertArrayEquals(new float[] {1, 2, 3, 4, 9}, target);
    assertFails(IndexOutOfBoundsException.class, "Cannot copy 4", () -> array.copyTo(new int[3]));
  }

  @Test
  void aListIsFilledWholeOrNotAtAll() {
    var array = CU.array(ElementType.FLOAT, 2);
    array.copyFrom(List.of(1, 2.5));
    var boxes = new Float[2];
    array.copyTo(boxes);
    assertArrayEquals(new Float[] {1f, 2.5f}, boxes);
    var tooShort = new ArrayList<>(List.of(7f));
    assertFails(
        IndexOutOfBoundsException.class,
        "Cannot copy 2 elements, as the list has 1.",
        () -> array.copyTo(tooShort));
    assertEquals(List.of(7f), tooShort);
    assertFails(ArgumentException.class, "The list given", () -> array.copyTo(List.of(0f, 0f)));
    assertFails(ArgumentException.class, "The list given", () -> array.copyTo(new String[2]));
  }

  @Test
  void gettersAreExactOrThrow() {
    var longs = CU.array(ElementType.LONG, 3);
    longs.copyFrom(new long[] {5, (1L << 53) + 1, Long.MAX_VALUE});
    assertEquals(5f, longs.getFloat(0));
    assertEquals((1L << 53) + 1, longs.getLong(1));
    assertFails(
        ArgumentException.class,
        "Element 1 is 9007199254740993, which an int",
        () -> longs.getInt(1));
    assertThrows(ArgumentException.class, () -> longs.getDouble(1));
    assertThrows(ArgumentException.class, () -> longs.getDouble(2));
    var doubles = CU.array(ElementType.DOUBLE, 4);
    doubles.copyFrom(new double[] {3, 0.1, 0x1p63, Double.NaN});
    assertEquals(3, doubles.getInt(0));
    assertEquals(Float.NaN, doubles.getFloat(3));
    assertThrows(ArgumentException.class, () -> doubles.getFloat(1));
    for (int i : new int[] {1, 2, 3}) {
      assertThrows(ArgumentException.class, () -> doubles.getLong(i));
    }
    assertFails(
        IndexOutOfBoundsException.class, "Index -1 is outside", () -> doubles.getDouble(-1));
  }

  @Test
  void rowsAndNumbersAreNotTakenForEachOther() {
    var matrix = CU.array(ElementType.INT, 2, 3);
    assertFails(
        ArgumentException.class,
        "The elements of DeviceArray(int[2][3]) are rows.",
        () -> matrix.getInt(0));
    assertFails(
        ArgumentException.class, "DeviceArray(int[3]) has no rows.", () -> matrix.row(0).row(0));
  }

  @Test
  void oddArgumentsAreRefusedByName() {
    var array = CU.array(ElementType.LONG, 1);
    var start = "An element of type long cannot be ";
    assertFails(ArgumentException.class, start + "null", () -> array.set(0, null));
    assertFails(
        ArgumentException.class,
        start + "9223372036854775808",
        () -> array.set(0, BigInteger.TWO.pow(63)));
    assertFails(
        ArgumentException.class, start + "an object", () -> array.set(0, new BigDecimal("1.5")));
    assertFails(ArgumentException.class, start + "the text \"é😀\"", () -> array.set(0, "é😀"));
    assertFails(ArgumentException.class, "A name or an option", () -> array.invoke("free\0"));
    var endless = new ArrayList<Object>();
    endless.addAll(List.of(endless, endless));
    assertFails(ArgumentException.class, "A list holds itself", () -> array.copyFrom(endless));
    assertFalse(array.isMemoryFreed());
  }

  @Test
  void threadsShareAKernelAndAnArray() throws Exception {
    var kernel = CU.buildKernel(INCREMENT, "increment", SIGNATURE);
    var launch = kernel.configure(new int[] {2, 1}, new int[] {4}, 0);
    var matrix = CU.array(ElementType.INT, 4, 8);
    Fixtures.inThreads(
        4,
        thread -> {
          var row = matrix.row(thread);
          for (int i = 0; i < 10; i++) {
            row.set(0, row.getInt(0) + thread);
            launch.launch(row, 8);
          }
        });
    for (int thread = 0; thread < 4; thread++) {
      assertEquals(10 * (thread + 1), matrix.row(thread).getInt(0));
      assertEquals(10, matrix.row(thread).getInt(7));
    }
    assertEquals(40, kernel.launchCount());
  }
}

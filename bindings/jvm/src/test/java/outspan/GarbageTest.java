package outspan;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static outspan.Fixtures.INCREMENT;
import static outspan.Fixtures.SIGNATURE;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;

final class GarbageTest {
  private static final long MEBIBYTE = 1 << 20;
  private static final Outspan OUTSPAN = Outspan.open();
  private static final Cu CU = OUTSPAN.controller();

  @AfterAll
  static void close() {
    OUTSPAN.close();
  }

  private static long mappedBytes() throws IOException {
    return Long.parseLong(Files.readString(Path.of("/proc/self/statm")).split(" ")[0]) * 4096;
  }

  @Test
  void droppedArraysAreFreedWithoutGarbageOnTheHeap() throws IOException {
    long least = mappedBytes();
    long most = 0;
    for (int i = 0; i < 40; i++) {
      CU.array(ElementType.CHAR, 256 * MEBIBYTE).set(0, 1);
      long now = mappedBytes();
      least = Math.min(least, now);
      most = Math.max(most, now - least);
    }
    assertTrue(most >= 128 * MEBIBYTE, "the arrays must show in what is measured");
    assertTrue(most < 20 * 256 * MEBIBYTE, most + " bytes");
  }

  @Test
  void smallArraysAreFreedLongBeforeMappingsRunOut() throws IOException {
    var maps = Path.of("/proc/self/maps");
    int before = Files.readAllLines(maps).size();
    for (int i = 0; i < 12_000; i++) {
      CU.array(ElementType.INT, 1).set(0, i);
    }
    assertTrue(Files.readAllLines(maps).size() - before < 8_000);
  }

  @Test
  void droppedRowsAreReleased() {
    var matrix = CU.array(ElementType.INT, 2, 2);
    long before = MemoryPressure.heldBytes();
    for (int i = 0; i < 800_000; i++) {
      matrix.row(i % 2).set(0, i);
    }
    assertEquals(799_999, matrix.row(1).getInt(0));
    assertTrue(MemoryPressure.heldBytes() - before < 300 * MEBIBYTE);
  }

  @Test
  void anArrayIsWeighedOnceUntilItIsFreed() {
    long size = 1L << 36;
    var array = CU.array(ElementType.CHAR, size);
    array.copyFrom(new byte[1], 1);
    assertEquals(1, MemoryPressure.heldBytes() / size);
    array.free();
    assertEquals(0, MemoryPressure.heldBytes() / size);
  }

  @Test
  void aRowAndALaunchOutliveTheObjectsThatTheyCameFrom() {
    var row = CU.array(ElementType.INT, 2, 4).row(1);
    var launch = CU.buildKernel(INCREMENT, "increment", SIGNATURE).configure(1, 4);
    launch.launch(CU.array(ElementType.INT, 4), 4);
    System.gc();
    launch.launch(row, 4);
    CU.synchronize();
    assertEquals(1, row.getInt(3));
  }
}

package outspan;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static outspan.Fixtures.INCREMENT;
import static outspan.Fixtures.SIGNATURE;
import static outspan.Fixtures.assertFails;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

final class OutspanTest {
  @Test
  void optionsAreCheckedAtOnce() {
    assertFails(
        ArgumentException.class,
        "There is no option 'controller.Workers'.",
        () -> Outspan.open(Map.of("controller.Workers", "1")));
    var unset = new HashMap<String, String>();
    unset.put("grcuda.ExportDAG", null);
    assertFails(
        ArgumentException.class, "A name or an option cannot be null", () -> Outspan.open(unset));
  }

  @Test
  void closingThrowsAnUnseenFailureOnceAndEndsEveryObject() {
    var outspan = Outspan.open();
    var cu = outspan.grcuda();
    var array = cu.array(ElementType.INT, 1);
    cu.buildKernel(INCREMENT, "increment", SIGNATURE).configure(1, 2).launch(array, 2);
    assertFails(KernelException.class, "Launch ", outspan::close);
    outspan.close();
    assertFails(ArgumentException.class, "The context is closed.", outspan::controller);
    assertFails(ArgumentException.class, "The context is closed.", () -> array.set(0, 1));
  }

  @Test
  void aKernelIsSplitToFitTheDeviceOrSaysWhyNot() {
    try (var outspan = Outspan.open(Map.of("outspan.device_memory", "1MiB"))) {
      var cu = outspan.controller();
      int count = 1 << 20;
      var array = cu.array(ElementType.INT, count);
      array.copyFrom(IntStream.range(0, count).toArray());
      var launch = cu.buildKernel(INCREMENT, "increment", SIGNATURE).configure(count / 256, 256);
      assertTrue(launch.explain(array, count).contains("pieces"));
      launch.launch(array, count);
      var result = new int[count];
      array.copyTo(result);
      assertArrayEquals(IntStream.rangeClosed(1, count).toArray(), result);

      var chase =
          cu.buildKernel("__global__ void chase(int *a) { a[a[0]] = 1; }", "chase", "pointer");
      assertFails(
          CapacityException.class,
          "'chase' needs 4 MiB",
          () -> chase.configure(1, 1).launch(array));
    }
  }

  @Test
  void aWorkerThatHangsUpIsNamed() throws IOException {
    try (var server = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
      var address = "127.0.0.1:" + server.getLocalPort();
      new Thread(() -> hangUpUntilClosed(server)).start();
      try (var outspan = Outspan.open(Map.of("controller.WorkersNetInfo", address))) {
        assertTrue(
            assertThrows(WorkerException.class, outspan::controller)
                .getMessage()
                .contains(address));
      }
    }
  }

  private static void hangUpUntilClosed(ServerSocket server) {
    try {
      while (true) {
        server.accept().close();
      }
    } catch (IOException closed) {
      // The test is over.
    }
  }
}

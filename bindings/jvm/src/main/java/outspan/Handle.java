package outspan;

import java.lang.ref.Cleaner;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;

/**
 * Owns a pointer of the C API until it is garbage. Native methods take the handle and not its
 * address, which keeps it reachable until they return.
 */
final class Handle {
  private static final Cleaner CLEANER = Cleaner.create();

  /** About what the handle and a small object behind it take. */
  private static final long OWN_BYTES = 512;

  /** Read by the native code. */
  private final long address;

  private final AtomicLong heldBytes = new AtomicLong();

  Handle(long address, LongConsumer release) {
    this.address = address;
    var held = heldBytes;
    CLEANER.register(
        this,
        () -> {
          release.accept(address);
          MemoryPressure.remove(OWN_BYTES + held.get());
        });
    MemoryPressure.add(OWN_BYTES);
  }

  /** Says how much memory is freed with this handle. */
  void hold(long bytes) {
    MemoryPressure.remove(heldBytes.getAndSet(bytes));
    MemoryPressure.add(bytes);
  }
}

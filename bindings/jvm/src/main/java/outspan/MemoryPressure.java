package outspan;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;

/**
 * Collects garbage when the native memory behind handles has doubled. The collector cannot see that
 * memory, and a loop that drops large arrays makes too little garbage of its own to wake it.
 */
final class MemoryPressure {
  private static final long LEAST_GROWTH = 256L << 20;
  private static final long CLEANER_PAUSE_NANOSECONDS = 5_000_000;

  private static final AtomicLong HELD = new AtomicLong();

  /** The least that has been held since the last collection. */
  private static final AtomicLong LOWEST = new AtomicLong();

  private MemoryPressure() {}

  static void add(long bytes) {
    HELD.addAndGet(bytes);
    if (isHigh()) {
      collect();
    }
  }

  static void remove(long bytes) {
    LOWEST.accumulateAndGet(HELD.addAndGet(-bytes), Math::min);
  }

  static long heldBytes() {
    return HELD.get();
  }

  private static boolean isHigh() {
    long lowest = LOWEST.get();
    return HELD.get() - lowest > Math.max(lowest, LEAST_GROWTH);
  }

  /** Waits while the cleaner makes progress, so that a program cannot outrun it. */
  private static synchronized void collect() {
    if (!isHigh()) {
      return;
    }
    System.gc();
    long before;
    do {
      before = HELD.get();
      LockSupport.parkNanos(CLEANER_PAUSE_NANOSECONDS);
    } while (HELD.get() < before);
    LOWEST.set(HELD.get());
  }
}

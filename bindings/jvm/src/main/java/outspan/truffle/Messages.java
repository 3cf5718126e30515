package outspan.truffle;

import com.oracle.truffle.api.interop.InteropLibrary;
import com.oracle.truffle.api.library.LibraryExport;
import java.util.function.Supplier;

/**
 * The interop messages of one class. They hold no state and only pass calls on, so they are
 * registered directly, and the build needs no annotation processor.
 */
abstract class Messages extends InteropLibrary {
  private Class<?> receiverClass;
  private boolean isCached;

  /** Must come before the first instance of {@code receiverClass}. */
  static void register(Class<?> receiverClass, Supplier<Messages> constructor) {
    LibraryExport.register(
        receiverClass,
        new LibraryExport<>(InteropLibrary.class, receiverClass, false, false, 0) {
          @Override
          protected InteropLibrary createUncached(Object receiver) {
            return constructor.get().serving(receiverClass, false);
          }

          @Override
          protected InteropLibrary createCached(Object receiver) {
            return constructor.get().serving(receiverClass, true);
          }
        });
  }

  private Messages serving(Class<?> type, boolean cached) {
    receiverClass = type;
    isCached = cached;
    return this;
  }

  @Override
  public final boolean accepts(Object receiver) {
    return receiver.getClass() == receiverClass;
  }

  @Override
  public final boolean isAdoptable() {
    return isCached;
  }
}

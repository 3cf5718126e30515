package outspan.truffle;

import com.oracle.truffle.api.CompilerDirectives.TruffleBoundary;
import com.oracle.truffle.api.TruffleLanguage.Env;
import java.util.HashMap;
import java.util.Map;
import outspan.Outspan;
import outspan.OutspanException;

/**
 * One language in one polyglot context. The two languages share an {@link Outspan}, so that they
 * can share workers and arrays, if the context lets them see each other.
 */
final class Session {
  private final Env env;
  private final String language;
  private final Map<String, String> options;
  private volatile Outspan outspan;

  Session(Env env, String language, Map<String, String> options) {
    this.env = env;
    this.language = language;
    this.options = options;
  }

  Env env() {
    return env;
  }

  @TruffleBoundary
  Object eval(String expression) {
    return GuestError.translating(
        null, () -> GuestValues.toGuest(env, opened().eval(language, expression)));
  }

  void close() {
    try {
      if (outspan != null) {
        outspan.close();
      }
    } catch (OutspanException error) {
      throw new GuestError(error);
    }
  }

  private Outspan opened() {
    if (outspan == null) {
      var otherId =
          ControllerLanguage.ID.equals(language) ? GrcudaLanguage.ID : ControllerLanguage.ID;
      var other = env.getInternalLanguages().get(otherId);
      openWith(other == null ? this : env.lookup(other, Session.class));
    }
    return outspan;
  }

  /** Opening only checks the options, so one lock for all contexts does no harm. */
  private void openWith(Session other) {
    synchronized (Session.class) {
      if (outspan == null) {
        var all = new HashMap<>(options);
        all.putAll(other.options);
        outspan = Outspan.open(all);
        other.outspan = outspan;
      }
    }
  }
}

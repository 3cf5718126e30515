package outspan.truffle;

import com.oracle.truffle.api.TruffleLanguage;

/** GrCUDA's language. */
public final class GrcudaLanguage extends OutspanLanguage {
  static final String ID = "grcuda";

  private static final ContextReference<Session> SESSION =
      ContextReference.create(GrcudaLanguage.class);

  GrcudaLanguage() {
    super(ID);
  }

  @Override
  Session currentSession() {
    return SESSION.get(null);
  }

  /** Named in META-INF/services. */
  @TruffleLanguage.Registration(
      id = ID,
      name = "grcuda",
      implementationName = "Outspan",
      interactive = false)
  public static final class Provider extends LanguageProvider {
    public Provider() {
      super(GrcudaLanguage.class, GrcudaLanguage::new);
    }
  }
}

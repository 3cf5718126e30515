package outspan.truffle;

import com.oracle.truffle.api.TruffleLanguage;

/** GrOUT's language. */
public final class ControllerLanguage extends OutspanLanguage {
  static final String ID = "controller";

  private static final ContextReference<Session> SESSION =
      ContextReference.create(ControllerLanguage.class);

  ControllerLanguage() {
    super(ID);
  }

  @Override
  Session currentSession() {
    return SESSION.get(null);
  }

  /** Named in META-INF/services. */
  @TruffleLanguage.Registration(
      id = ID,
      name = "controller",
      implementationName = "Outspan",
      interactive = false)
  public static final class Provider extends LanguageProvider {
    public Provider() {
      super(ControllerLanguage.class, ControllerLanguage::new);
    }
  }
}

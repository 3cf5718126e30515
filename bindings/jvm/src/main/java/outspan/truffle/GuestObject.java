package outspan.truffle;

import com.oracle.truffle.api.TruffleLanguage.Env;
import com.oracle.truffle.api.interop.TruffleObject;
import outspan.OutspanObject;

/** An object of the plain API as guest languages see it. */
record GuestObject(Env env, OutspanObject object) implements TruffleObject {
  static {
    Messages.register(GuestObject.class, ObjectMessages::new);
  }

  @Override
  public String toString() {
    return object.toString();
  }
}

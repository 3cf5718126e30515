package outspan.truffle;

import com.oracle.truffle.api.CallTarget;
import com.oracle.truffle.api.TruffleLanguage;
import com.oracle.truffle.api.frame.VirtualFrame;
import com.oracle.truffle.api.nodes.RootNode;
import java.util.HashMap;
import java.util.Map;
import org.graalvm.options.OptionCategory;
import org.graalvm.options.OptionDescriptor;
import org.graalvm.options.OptionDescriptors;
import org.graalvm.options.OptionKey;
import org.graalvm.options.OptionStability;
import outspan.Outspan;

/** What {@code controller} and {@code grcuda} share, which is all but their names. */
abstract class OutspanLanguage extends TruffleLanguage<Session> {
  private final String id;

  OutspanLanguage(String id) {
    this.id = id;
  }

  /** Truffle finds the current context by the exact class of a language. */
  abstract Session currentSession();

  /** All are texts here, as the core parses them. */
  @Override
  protected OptionDescriptors getOptionDescriptors() {
    return OptionDescriptors.create(
        Outspan.optionNames(id).stream()
            .map(
                name ->
                    OptionDescriptor.newBuilder(new OptionKey<>(""), name)
                        .category(OptionCategory.USER)
                        .stability(OptionStability.STABLE)
                        .build())
            .toList());
  }

  @Override
  protected Session createContext(Env env) {
    var values = env.getOptions();
    Map<String, String> given = new HashMap<>();
    for (var option : values.getDescriptors()) {
      if (values.hasBeenSet(option.getKey())) {
        given.put(option.getName(), (String) values.get(option.getKey()));
      }
    }
    var session = new Session(env, id, given);
    env.registerService(session);
    return session;
  }

  @Override
  protected CallTarget parse(ParsingRequest request) {
    var expression = request.getSource().getCharacters().toString();
    return new RootNode(this) {
      @Override
      public Object execute(VirtualFrame frame) {
        return currentSession().eval(expression);
      }
    }.getCallTarget();
  }

  /** This is the last step of closing that may throw. */
  @Override
  protected void finalizeContext(Session session) {
    session.close();
  }

  /** A context that is cancelled or exits need not have been finalized. */
  @Override
  protected void disposeContext(Session session) {
    try {
      session.close();
    } catch (GuestError error) {
      session.env().getLogger(id).warning(error.getMessage());
    }
  }

  @Override
  protected boolean isThreadAccessAllowed(Thread thread, boolean singleThreaded) {
    return true;
  }
}

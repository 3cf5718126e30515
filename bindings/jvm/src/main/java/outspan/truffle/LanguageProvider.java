package outspan.truffle;

import com.oracle.truffle.api.provider.TruffleLanguageProvider;
import java.util.Collection;
import java.util.List;
import java.util.function.Supplier;

/** Tells Truffle of a language, as its annotation processor would. */
abstract class LanguageProvider extends TruffleLanguageProvider {
  private final Class<? extends OutspanLanguage> type;
  private final Supplier<OutspanLanguage> constructor;

  LanguageProvider(Class<? extends OutspanLanguage> type, Supplier<OutspanLanguage> constructor) {
    this.type = type;
    this.constructor = constructor;
  }

  @Override
  protected String getLanguageClassName() {
    return type.getName();
  }

  @Override
  protected Object create() {
    return constructor.get();
  }

  @Override
  protected Collection<String> getServicesClassNames() {
    return List.of(Session.class.getName());
  }

  @Override
  protected List<?> createFileTypeDetectors() {
    return List.of();
  }
}

#include "cli/commands.hpp"
#include "controller/options.hpp"
#include "worker/server.hpp"
#include "worker/service.hpp"

namespace outspan::cli {

int serve(const std::string& address, const Settings& settings, char* const* arguments) {
  wire::Address where;
  Options options;
  try {
    where = wire::Address::parse(address);
    options = Options::parse(settings);
  } catch (const ArgumentError& error) {
    throw UsageError(error.what());
  }
  if (options.limits.device == DeviceKind::Cuda) worker::require_gpus();
  worker::serve_network(where, wire::Token::read(options.token_file), options.limits, arguments);
}

int serve_parent() { worker::serve_parent(); }

}  // namespace outspan::cli

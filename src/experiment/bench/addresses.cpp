// Finds a server's address and API key from its flags, the environment and its engine's defaults.
#include "experiment/bench/addresses.h"

#include <algorithm>
#include <cstdlib>

#include "engines/all.h"

namespace lmprof::bench {
namespace {

// If the command is no known server, such as a script, assume the first engine that has a server.
engines::Server server_of(const harness::Command& command) {
  const std::optional<engines::Invoked> invoked = engines::invoked_by(command.words);
  const auto serves = [](const engines::Engine& engine) { return engine.server.has_value(); };
  const engines::Engine& engine = invoked && serves(*invoked->engine)
                                      ? *invoked->engine
                                      : *std::ranges::find_if(engines::all(), serves);
  engines::Server server = engine.server.value_or(engines::Server());
  if (invoked && !invoked->invocation.ports.empty()) server.ports = invoked->invocation.ports;
  return server;
}

// The value of the server's flag, or else of its environment variable.
std::optional<std::string> server_setting(const harness::Command& command, const std::string& flag,
                                          const char* variable) {
  const char* value = variable != nullptr ? std::getenv(variable) : nullptr;
  const std::optional<std::string> given = command.value_of({flag});
  return given || value == nullptr ? given : value;
}

}  // namespace

std::string api_key_of(const harness::Command& server) {
  return server_setting(server, "--api-key", server_of(server).key_variable).value_or("");
}

std::vector<harness::Testbed::Address> addresses_of(const Request& request) {
  const harness::Command command{request.command};
  const engines::Server server = server_of(command);
  std::string host = command.value_of({"--host"}).value_or("0.0.0.0");
  host = host.substr(0, host.find(','));  // it may be a list
  if (host == "0.0.0.0" || host == "::") host = "127.0.0.1";
  if (request.port) return {{host, *request.port}};
  if (const auto given = server_setting(command, "--port", server.port_variable)) {
    const int port = std::atoi(given->c_str());
    if (port > 0) return {{host, port}};
    throw std::runtime_error("the server's port, " + *given +
                             ", can't be called. Give it a fixed one.");
  }
  std::vector<harness::Testbed::Address> addresses;
  addresses.reserve(server.ports.size());
  for (const int port : server.ports) addresses.push_back({host, port});
  return addresses;
}

}  // namespace lmprof::bench

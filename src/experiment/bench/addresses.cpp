#include "experiment/bench/addresses.h"

#include <cstdlib>

#include "analysis/engines/llama_cpp.h"

namespace lmprof::bench {

std::optional<std::string> server_setting(const lab::Command& command, const std::string& flag,
                                          const char* variable) {
  const char* value = std::getenv(variable);
  const std::optional<std::string> given = command.value_of({flag});
  return given || value == nullptr ? given : value;
}

std::vector<lab::Site::Address> addresses_of(const Request& request) {
  constexpr int kOllamaPort = 11434;
  constexpr int kLlamaPort = 9931;
  constexpr int kOlderLlamaPort = 8080;
  const lab::Command command{request.command};
  std::string host = command.value_of({"--host"}).value_or("0.0.0.0");
  host = host.substr(0, host.find(','));  // llama.cpp takes a list
  if (host == "0.0.0.0" || host == "::") host = "127.0.0.1";
  if (request.port) return {{host, *request.port}};
  if (const auto given = server_setting(command, "--port", "LLAMA_ARG_PORT")) {
    const int port = std::atoi(given->c_str());
    if (port > 0) return {{host, port}};
    throw std::runtime_error("the server's port, " + *given +
                             ", can't be called. Give it a fixed one.");
  }
  if (targets::program_of(command.words).ends_with("ollama")) return {{host, kOllamaPort}};
  if (analysis::llama_cpp::tool_of(command.words).is_subcommand) return {{host, kLlamaPort}};
  return {{host, kOlderLlamaPort}, {host, kLlamaPort}};
}

}  // namespace lmprof::bench

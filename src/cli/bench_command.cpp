// `lmprof bench`: replays conversations against a server and writes each turn's measurements.
#include <fstream>

#include "cli/experiment_commands.h"
#include "experiment/bench/output.h"
#include "targets/interrupts.h"

namespace lmprof::cli {
namespace {

// Its flags say where it listens.
std::vector<std::string> command_of_server(int pid) {
  std::ifstream file("/proc/" + std::to_string(pid) + "/cmdline", std::ios::binary);
  std::vector<std::string> words;
  for (std::string word; std::getline(file, word, '\0');) words.push_back(word);
  if (words.empty())
    throw std::runtime_error("there is no process " + std::to_string(pid) +
                             ". `pgrep` finds a server's id.");
  return words;
}

}  // namespace

int run_bench(const BenchOptions& options, const std::string& argv0) {
  bench::Request request = options.request;
  if (request.pid && !request.command.empty())
    throw std::runtime_error("--pid names the server, so leave out the command.");
  if (request.pid) request.command = command_of_server(*request.pid);
  if (request.command.empty()) {
    throw std::runtime_error(
        "no server to start. Give it after --, as in `lmprof bench FILE -- llama-server ...`.");
  }
  options.destination.check({options.request.conversations});
  targets::note_interrupts();
  const bench::Result result = bench::replay(request, argv0);
  if (result.failure.empty() || !result.turns.empty() || options.destination.is_json())
    options.destination.write(document_of(result), json_text_of(result));
  if (!result.failure.empty()) throw std::runtime_error(result.failure);
  return 0;
}

}  // namespace lmprof::cli

// `lmprof bench`: replays conversations against a server and writes each turn's measurements.
#include "cli/experiment_commands.h"
#include "experiment/bench/output.h"
#include "targets/interrupts.h"

namespace lmprof::cli {

int run_bench(const BenchOptions& options, const std::string& argv0) {
  if (options.request.command.empty()) {
    throw std::runtime_error(
        "no server to start. Give it after --, as in `lmprof bench FILE -- llama-server ...`.");
  }
  options.destination.check({options.request.conversations});
  targets::note_interrupts();
  const bench::Result result = bench::replay(options.request, argv0);
  if (result.failure.empty() || !result.turns.empty() || options.destination.is_json())
    options.destination.write(document_of(result), json_text_of(result));
  if (!result.failure.empty()) throw std::runtime_error(result.failure);
  return 0;
}

}  // namespace lmprof::cli

// Starts a server under the recorder, or attaches to a running one, and holds conversations with
// it.
#pragma once

#include "experiment/bench/sustain.h"
#include "experiment/bench/turns.h"
#include "experiment/harness/journal.h"

namespace lmprof::bench {

struct Request {
  std::filesystem::path conversations;
  std::vector<std::string> command;
  std::optional<int> pid;  // of a server that is running; `command` is then the one that started it
  std::optional<std::string> target;
  std::optional<int> port;
  std::optional<std::string> model;
  std::optional<std::size_t> max_conversations;
  int max_tokens = 256;
  bool restarts = false;  // restart the server for each conversation
  std::optional<double> sustain_s;
  double ready_timeout_s = 300;
  std::string level = "phase";
  harness::Conditions conditions;
  harness::StateOptions state;
};

struct Result {
  std::vector<Turn> turns;
  std::optional<Sustain> sustain;
  std::vector<std::string> setup;
  std::vector<std::string> traces;
  std::vector<std::string> notes;
  std::string failure;  // why it ended early, if it did
};

// Throws std::runtime_error only before the server is started.
Result replay(const Request& request, const std::string& argv0);

}  // namespace lmprof::bench

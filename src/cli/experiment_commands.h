// The subcommands bench, diff, tune and predict. Each has an options struct, which flags.cpp fills
// in, and a function that runs it, returns the exit code, and throws errors with a one-line
// message.
#pragma once

#include "cli/output.h"
#include "experiment/bench/replay.h"
#include "experiment/diff/ab_test.h"
#include "experiment/predict/what_if.h"

namespace lmprof::cli {

struct BenchOptions {
  bench::Request request;
  Destination destination;
};
int run_bench(const BenchOptions& options, const std::string& argv0);

struct DiffOptions {
  bool runs = false;
  diff::AbTest ab_test;  // without `runs` (--run), `base` and `now` are paths of traces
  diff::Question question;
  std::optional<double> tick_hz;
  std::optional<int> undecided_code;
  Destination destination;
};
int run_diff(const DiffOptions& options, const std::string& argv0);

struct TuneOptions {
  std::optional<std::string> plan;
  std::optional<std::string> from;
  std::vector<std::string> targets;
  // If set, these three override the plan's values.
  std::optional<std::string> start;
  std::optional<double> cool_to_c;
  std::optional<double> timeout_s;
  harness::StateOptions state;
  std::optional<int> undecided_code;
  Destination destination;
};
int run_tune(const TuneOptions& options, const std::string& argv0);

struct PredictOptions {
  std::vector<std::string> traces;
  predict::Question question;  // without a model, only its lengths count
  Destination destination;
};
int run_predict(const PredictOptions& options);

}  // namespace lmprof::cli

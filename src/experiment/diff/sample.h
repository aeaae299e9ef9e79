// All that a comparison keeps of one run.
#pragma once

#include <compare>
#include <map>
#include <set>

#include "experiment/harness/disturbance.h"
#include "experiment/harness/model_parts.h"
#include "experiment/harness/provenance.h"

namespace lmprof::diff {

// A piece of a phase's time.
struct Piece {
  enum class Kind { kPhase, kStep, kPart, kOp, kLayer, kKernel, kFunction };

  Kind kind = Kind::kPhase;
  std::string phase;  // empty outside phases
  std::string name;
  std::optional<std::int32_t> layer;

  auto operator<=>(const Piece&) const = default;
};

struct Sample {
  std::string name;
  bool is_new = false;
  std::optional<std::int64_t> start_unix_ns;
  std::map<std::string, double> figures;  // by metric
  std::map<std::string, double> tokens;   // by phase
  std::map<Piece, double> ms;             // per token, or in total if the run has no tokens
  std::map<std::string, harness::PartTimes> parts;  // by phase, where its ops were timed
  bool has_all_kernels = false;
  bool has_stacks = false;
  std::map<Piece, double> variance;  // of a function's `ms`, since that is counted from samples
  std::map<std::string, std::set<std::string>> setup;
  std::map<std::string, double> levels;  // the mean clocks and temperature
  std::vector<std::string> caveats;
  harness::Disturbance disturbance;
  harness::Provenance provenance;
  std::map<std::string, double> noise;  // by metric, from reach_of_noise in scatter.h
};

// In `setup`. Between engines, it is the one fact that says how the models were quantised.
inline constexpr char kWeightTypes[] = "weight types";

inline constexpr char kInference[] = "inference";
// Metrics for a trace without phases.
inline constexpr char kKernelTime[] = "kernels";
inline constexpr char kRunTime[] = "run";

Sample sample_of(const analysis::Summary& summary, std::string name, bool is_new,
                 bool was_cooled = false);

}  // namespace lmprof::diff

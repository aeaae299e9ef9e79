// A tuning plan: a command, and the parameters to vary. docs/tasks/tune.md describes the file.
#pragma once

#include <filesystem>
#include <set>

#include "experiment/harness/command.h"
#include "experiment/harness/metrics.h"
#include "experiment/tune/placeholders.h"

namespace lmprof::tune {

// The placeholders that lmprof fills in itself.
inline constexpr char kBuildFolder[] = "build";
inline constexpr char kPerLayer[] = "per_layer";
// The parameter that [engines] stands for.
inline constexpr char kEngineParameter[] = "engine";

struct Choice {
  std::vector<std::string> words;
  std::string json;  // the value as JSON, with the type that it has in the plan

  std::string text() const;
};

struct Parameter {
  std::string name;
  std::vector<Choice> choices;
  std::size_t baseline = 0;
};

// The command that is timed. A plan with [engines] has one for each.
struct Program {
  std::vector<std::string> command;
  std::set<std::size_t> idle_parameters{};  // those that only other engines use
};

struct Workload {
  double weight = 1;
  Values values;
};

struct BuildStep {
  std::vector<std::string> command;
  std::vector<std::string> inputs;
  double timeout_s = 3600;
};

struct QualityStep {
  std::vector<std::string> command;
  std::string pattern;
  std::string name = "Quality";
  bool is_higher_better = false;
  std::optional<double> floor;
  bool is_floor_relative = false;  // in percent worse than the baseline
  double timeout_s = 3600;
};

struct PerLayer {
  std::size_t parameter = 0;
  std::vector<std::string> arguments;
};

// What defines a variant: an index into each parameter's choices. A "mix" also overrides the
// per-layer parameter's choice in some layers.
struct Setting {
  std::vector<std::size_t> choices;
  std::map<std::int32_t, std::size_t> layers{};

  bool operator==(const Setting&) const = default;
};

struct Plan {
  std::string name;
  std::vector<Program> programs;  // if there are several, the first parameter chooses among them
  std::map<std::string, std::string> environment;
  const harness::Metric* objective = nullptr;
  std::size_t repeats = 5;
  std::optional<double> max_memory_bytes;
  harness::Conditions conditions;
  std::vector<Parameter> parameters;
  std::vector<Workload> workloads;  // one at least, the heaviest first
  std::optional<BuildStep> build;
  std::optional<QualityStep> quality;
  std::optional<PerLayer> per_layer;
  std::string identity;  // changes with the plan's meaning, and not with its comments

  const Program& program_of(const Setting& setting) const;
  bool uses(const Setting& setting, std::size_t parameter) const;
  // Every combination that makes a difference, with the baseline first.
  std::vector<Setting> settings() const;
  Values values_of(const Setting& setting) const;
  // Fills in `words` and adds the plan's environment, without the variables that come out empty.
  harness::Command command_of(const std::vector<std::string>& words, const Values& values) const;
  // Such as "threads=2 flash=on".
  std::string label_of(const Setting& setting) const;
};

// Throws std::runtime_error, which names the line.
Plan read_plan(const std::filesystem::path& path);

}  // namespace lmprof::tune

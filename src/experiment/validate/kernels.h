// What the experiments on kernels share: which kernels they check, and lmprof's times for those.
#pragma once

#include <unordered_map>

#include "experiment/validate/figures.h"
#include "experiment/validate/runner.h"
#include "trace/reader.h"

namespace lmprof::validate {

// The kernels with one name and op, over all layers.
struct Kernel {
  std::string name;
  std::optional<std::string> op;
  double total_ms = 0;
  std::uint64_t count = 0;
  std::uint64_t amount = 0;  // as abi::kExperimentVariable has it
  std::vector<Sample> samples;
  std::vector<Sample> of_duplicates;
  std::string refusal;
};

// The ten that took longest. On the CPU, only decode counts.
std::vector<Kernel> top_kernels(const analysis::Totals& totals, const std::string& backend);

// A trace in which single tokens and launches can be looked up.
class Recording {
 public:
  explicit Recording(const std::filesystem::path& path);

  // The kernel's count and time, as `lmprof report` would give them for that phase alone.
  analysis::NamedTotal kernel_in(trace::PhaseId phase, const Kernel& wanted);
  // Null if the trace lacks it.
  const trace::KernelSpan* launch(trace::LaunchId id) const;
  const trace::Reader& reader() const { return reader_; }

  std::uint64_t lost_events = 0;

 private:
  trace::Reader reader_;
  std::unordered_map<trace::PhaseId, std::vector<trace::Event>> phases_;
  std::unordered_map<trace::LaunchId, trace::KernelSpan> launches_;
};

// Turns one run's results into the kernels' samples.
using AddSamples = void (*)(Recording&, const std::vector<Result>&, std::vector<Kernel>&);

// Runs the experiment for as long as the budget allows, if it gives any sample.
void sample_kernels(Runner& runner, const char* experiment, AddSamples add_samples, Budget budget,
                    std::vector<Kernel>& kernels, Validation& validation);

// Names the kernels that have no samples, in notes that start with `lead`, and removes them.
void leave_out_unsampled(std::vector<Kernel>& kernels, const std::string& lead,
                         Validation& validation);

}  // namespace lmprof::validate

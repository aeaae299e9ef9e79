// Plants a delay in each top kernel in turn, and compares what lmprof's time for that kernel gains
// with the delay's length. The kernel itself runs as always, on data that is as cold as always.
#include <algorithm>

#include "abi/experiment.h"
#include "analysis/event_times.h"
#include "experiment/validate/kernels.h"
#include "experiment/validate/stages.h"

namespace lmprof::validate {
namespace {

// The kernel's own time is the noise in a sample: it varies by several percent from token to token,
// and may be half a microsecond longer after a spin. These make a spin long enough to stand out.
constexpr double kDelayOverKernel = 3;
constexpr double kShortestDelayNs = 30'000;

// A line of abi::experiments::kCpuDelays.
struct DelayedToken {
  std::uint64_t kernel;
  std::uint64_t call;
  trace::PhaseId phase;
  std::span<const std::uint64_t> spun_ns;
};

double ms_between(std::uint64_t less_ns, std::uint64_t more_ns) {
  return (static_cast<double>(more_ns) - static_cast<double>(less_ns)) / analysis::kNsPerMs;
}

void add_delayed_tokens(Recording& recording, const std::vector<Result>& results,
                        std::vector<Kernel>& kernels) {
  std::vector<DelayedToken> tokens;
  for (const auto& [kind, numbers, text] : results) {
    if (kind == abi::experiments::kCpuDelays && numbers.size() == 3 + kernels.size())
      tokens.push_back({numbers[0], numbers[1], numbers[2], std::span(numbers).subspan(3)});
  }
  for (std::size_t place = 1; place + 1 < tokens.size(); ++place) {
    const DelayedToken& token = tokens[place];
    if (token.kernel >= kernels.size() || tokens[place - 1].call + 2 != tokens[place + 1].call)
      continue;
    Kernel& kernel = kernels[token.kernel];
    // The neighbours take turns, since attention grows from token to token. Their mean would vary
    // less than the one token does, and skewed noise would then shift the middle half.
    const DelayedToken& plain = tokens[kernel.samples.size() % 2 == 0 ? place - 1 : place + 1];
    const double truth_ms = ms_between(plain.spun_ns[token.kernel], token.spun_ns[token.kernel]);
    if (token.spun_ns[token.kernel] < kernel.amount || truth_ms <= 0) continue;
    const analysis::NamedTotal delayed = recording.kernel_in(token.phase, kernel);
    const double gained_ms = delayed.total_ms - recording.kernel_in(plain.phase, kernel).total_ms;
    const double nodes = std::max(1.0, static_cast<double>(delayed.count));
    kernel.samples.push_back({gained_ms / nodes, truth_ms / nodes});
  }
}

void add_delay_launches(Recording& recording, const std::vector<Result>& results,
                        std::vector<Kernel>& kernels) {
  const trace::Definitions& defined = recording.reader().definitions();
  Kernel& delay = kernels.front();
  // A launch that has lost its time, or its name, has given the delay nothing.
  const auto ms_of = [&](trace::LaunchId id) {
    const trace::KernelSpan* span = recording.launch(id);
    return span != nullptr && defined[defined[span->kernel].name] == delay.name
               ? analysis::duration_ms(recording.reader(), *span)
               : 0;
  };
  for (const auto& [kind, numbers, text] : results) {
    if (kind == abi::experiments::kOpenClDelays && numbers.size() == 5 && numbers[4] > numbers[2]) {
      delay.samples.push_back(
          {ms_of(numbers[3]) - ms_of(numbers[1]), ms_between(numbers[2], numbers[4])});
    }
  }
}

}  // namespace

void plant_delays(Runner& runner, const analysis::Summary& recording, const std::string& backend,
                  Budget budget, Validation& validation) {
  std::vector<Kernel> kernels = {{"lmprof_delay"}};
  if (backend == "CPU") {
    kernels = top_kernels(recording.totals, backend);
    for (Kernel& kernel : kernels) {
      const double mean_ms = kernel.total_ms / std::max(1.0, static_cast<double>(kernel.count));
      kernel.amount = static_cast<std::uint64_t>(
          std::max(kShortestDelayNs, kDelayOverKernel * mean_ms * analysis::kNsPerMs));
    }
    sample_kernels(runner, abi::experiments::kCpuDelays, add_delayed_tokens, budget, kernels,
                   validation);
  } else {
    sample_kernels(runner, abi::experiments::kOpenClDelays, add_delay_launches, budget, kernels,
                   validation);
  }
  leave_out_unsampled(kernels, "Not delayed", validation);
  for (const Kernel& kernel : kernels) {
    const Agreement agreement = Agreement::with_steady_truth(kernel.samples);
    validation.accuracy.push_back({kernel.name, kernel.op, agreement, std::nullopt,
                                   judge_delay(agreement), Accuracy::Kind::kDelay});
  }
}

}  // namespace lmprof::validate

// Keeps running totals of ops in bounded memory, by limiting the names of ops and the strata
// (groups of like steps) that it tracks.
#include "analysis/totals/running_ops.h"

#include <utility>

namespace lmprof::analysis {
namespace {

// Each op becomes a time series in the user's metrics database, and a JIT compiler makes up names
// without end.
constexpr std::size_t kMaxNamedOps = 512;
constexpr char kOtherOps[] = "(other)";
// Each new size of batch and each new context adds strata.
constexpr std::size_t kMaxStrata = 1024;
// Keeps `earlier_sums_` apart from the sums of any real segment.
constexpr int kEarlierSegments = -1;

}  // namespace

// The first kernel of an op stands for all of that op's kernels.
trace::KernelId RunningOps::representative_of(trace::KernelId id, bool is_queueing) {
  const trace::Definitions& defined = *defined_;
  const trace::Kernel& kernel = defined[id];
  OpName name{defined[kernel.op != trace::StringId{} ? kernel.op : kernel.name],
              defined[kernel.backend]};
  if (named_ops_.size() < kMaxNamedOps) named_ops_.insert(name);
  if (!named_ops_.contains(name)) name.first = kOtherOps;
  return representatives_.try_emplace({std::move(name), is_queueing}, id).first->second;
}

void RunningOps::add(std::span<const Phase* const> phases, const KernelTotals& kernels) {
  if (steps_.size_count() > kMaxStrata || kernels_.stratum_count() > kMaxStrata) start_new_sample();
  steps_.add(phases, *defined_);
  kernels_.add_renamed(kernels, [this](trace::KernelId id, bool is_queueing) {
    return representative_of(id, is_queueing);
  });
}

KernelTotals::Sums RunningOps::scaled_sums() const {
  Scales scales;
  steps_.estimate(scales);
  KernelTotals::Sums sums = kernels_.scaled(scales);
  sums.insert(earlier_sums_.begin(), earlier_sums_.end());
  return sums;
}

// Keeps the present estimate for the steps so far, and estimates later steps from later timed ones.
void RunningOps::start_new_sample() {
  KernelTotals::Sums earlier;
  for (const auto& [key, more] : scaled_sums()) {
    const auto& [bucket, kernel] = key;
    KernelTotals::Sum& sum = earlier[{{kEarlierSegments, bucket.phase}, kernel}];
    sum.count += more.count;
    sum.total_ms += more.total_ms;
    sum.is_queueing = sum.is_queueing || more.is_queueing;
  }
  earlier_sums_ = std::move(earlier);
  steps_ = {};
  kernels_ = KernelTotals(*defined_);
}

std::vector<OpTotal> RunningOps::list(Totals totals) const {
  totals.kernels = list_kernels(scaled_sums(), std::nullopt, *defined_);
  for (KernelTotal& kernel : totals.kernels) {
    if (!named_ops_.contains({kernel.op.value_or(kernel.name), kernel.backend}))
      kernel.op = kOtherOps;
  }
  return list_ops(totals);
}

}  // namespace lmprof::analysis

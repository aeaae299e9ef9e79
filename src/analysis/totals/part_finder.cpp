// Finds parts by the order of a step's kernels, and adds up the parts.
#include "analysis/totals/part_finder.h"

#include <ranges>

#include "engines/ops.h"

namespace lmprof::analysis {
namespace {

using engines::Part;

struct Placed {
  Part by_name{};
  bool multiplies = false;
  engines::OpTraits traits;
  Part by_place{};
};

// A compiler may call a norm only a reduction. The layers' norms are the widest reductions that a
// multiplication follows, which leaves out those within a head, and a search of the logits.
void name_norms(std::vector<Placed>& step) {
  const auto last = std::ranges::find(step.rbegin(), step.rend(), true, &Placed::multiplies);
  const std::ranges::subrange model(step.begin(), last.base());
  std::uint64_t width = 1;
  for (const Placed& kernel : model) width = std::max(width, kernel.traits.sums_over);
  for (Placed& kernel : model) {
    if (kernel.traits.sums_over == width) kernel.by_name = Part::kNorm;
  }
}

// Goes backwards, since what a kernel is for shows in what follows it.
void place_backwards(std::vector<Placed>& step) {
  Part current = Part::kHead;
  bool has_multiplied = false;
  for (Placed& kernel : std::views::reverse(step)) {
    const bool ends_block =
        kernel.by_name == Part::kNorm || (current == Part::kHead && kernel.multiplies);
    if (kernel.by_name == Part::kAttention) {
      current = Part::kProjections;
      has_multiplied = false;
    } else if (ends_block && has_multiplied) {
      current = Part::kMlp;
      has_multiplied = false;
    }
    has_multiplied |= kernel.multiplies && kernel.by_name != Part::kAttention;
    kernel.by_place = current;
  }
}

// The first multiplication after attention is its output projection. What comes before the first
// layer is left open.
void place_forwards(std::vector<Placed>& step) {
  bool has_begun = false;
  bool has_attended = false;
  bool follows_attention = false;
  bool has_projected = false;
  for (Placed& kernel : step) {
    has_begun |= kernel.multiplies || kernel.by_name == Part::kNorm;
    has_attended |= kernel.by_name == Part::kAttention;
    if (!has_begun || (!has_attended && kernel.by_place == Part::kMlp))
      kernel.by_place = Part::kOther;
    if (kernel.by_name == Part::kNorm || (kernel.multiplies && has_projected))
      follows_attention = false;
    if (follows_attention) kernel.by_place = Part::kProjections;
    has_projected = kernel.by_name != Part::kAttention && (has_projected || kernel.multiplies);
    follows_attention |= kernel.by_name == Part::kAttention;
  }
}

// What a compiler left unfused behind the first projection works for attention: it rotates, masks,
// or writes and reads the KV cache.
void place_unfused(std::vector<Placed>& step) {
  bool has_projected = false;
  bool has_attended = false;
  bool has_output = false;  // of attention, to which the residual is then added
  for (Placed& kernel : step) {
    has_projected = kernel.by_name != Part::kNorm && (has_projected || kernel.multiplies);
    const bool attends = kernel.by_name == Part::kAttention;
    has_attended = has_projected && (has_attended || attends);
    has_output = has_attended && !attends && (has_output || kernel.multiplies);
    if (has_output && kernel.traits.scales_or_shifts) continue;
    if (has_projected && kernel.traits.stands_alone && kernel.by_place == Part::kProjections)
      kernel.by_place = Part::kAttention;
  }
}

// A norm may leave its gain and its bias to the ops behind it.
void place_behind_norms(std::vector<Placed>& step) {
  bool follows_norm = false;
  for (Placed& kernel : step) {
    follows_norm =
        kernel.by_name == Part::kNorm || (follows_norm && kernel.traits.scales_or_shifts);
    if (follows_norm) kernel.by_place = Part::kNorm;
  }
}

// A delegate's call comes behind the ops that it ran, and counts with the last of them.
void place_callers(std::vector<Placed>& step) {
  Part last = Part::kOther;
  for (Placed& kernel : step) {
    if (kernel.traits.only_passes_on && last != Part::kOther) kernel.by_place = last;
    last = kernel.by_name != Part::kOther ? kernel.by_name : kernel.by_place;
  }
}

// Where the names show the layers, what they leave open finishes the part before it, as an
// activation or a residual's addition does. A multiplication is a part of its own, which is
// unknown.
void place_behind_named(std::vector<Placed>& step) {
  Part last = Part::kOther;
  for (Placed& kernel : step) {
    if (kernel.by_name != Part::kOther || kernel.multiplies) last = kernel.by_name;
    kernel.by_place = last == Part::kEmbedding ? Part::kOther : last;
  }
}

}  // namespace

void FirstStepLog::add(const trace::PhaseBegin& begin) {
  constexpr std::size_t kMaxSteps = 64;
  const std::string& name = (*defined_)[begin.name];
  if (orders_.size() < kMaxSteps && !begin.untouched && !begin.thinned &&
      (name == kDecode || name == kPrefill) && steps_kept_[{begin.context, begin.name}]++ < 2)
    orders_[begin.phase];
}

std::vector<trace::KernelId>* FirstStepLog::order_of(trace::PhaseId phase) {
  constexpr std::size_t kMaxKernels = 1 << 14;
  if (orders_.empty() || phase > orders_.rbegin()->first) return nullptr;
  const auto found = orders_.find(phase);
  return found != orders_.end() && found->second.size() < kMaxKernels ? &found->second : nullptr;
}

void FirstStepLog::add(const trace::GraphRun& run) {
  if (std::vector<trace::KernelId>* order = run.lane == 0 ? order_of(run.phase) : nullptr)
    std::ranges::copy((*defined_)[run.graph].kernels, std::back_inserter(*order));
}

void FirstStepLog::add(const trace::KernelSpan& span) {
  if (std::vector<trace::KernelId>* order = order_of(span.phase)) order->push_back(span.kernel);
}

PartFinder::Kind PartFinder::kind_of(const trace::Kernel& kernel) const {
  // A kernel without an op was compiled for its shapes, so its name is enough.
  std::vector<std::uint64_t> dims;
  if (!kernel.inputs.empty() && kernel.op != trace::StringId{}) dims = kernel.inputs[0].dims;
  if (dims.size() > 1 && !engines::is_multiplication(kernel, *defined_)) dims.resize(1);
  return {kernel.name, kernel.node, kernel.op, std::move(dims)};
}

std::map<PartFinder::Kind, std::map<Part, double>> PartFinder::runs_by_place() const {
  std::map<Kind, std::map<Part, double>> runs;
  for (const auto& [phase, order] : *steps_) {
    std::vector<Placed> step;
    for (const trace::KernelId id : order) {
      const trace::Kernel& kernel = (*defined_)[id];
      step.push_back({engines::part_by_names(kernel, *defined_),
                      engines::is_multiplication(kernel, *defined_),
                      engines::traits_of((*defined_)[kernel.op], (*defined_)[kernel.name])});
      // Where an op's name doesn't give the width of its reduction, its input does.
      std::uint64_t& width = step.back().traits.sums_over;
      if (width == 1 && !kernel.inputs.empty() && !kernel.inputs[0].dims.empty())
        width = kernel.inputs[0].dims[0];
    }
    const std::vector<Placed> as_named = step;
    const auto has = [&](Part part) {
      return std::ranges::count(step, part, &Placed::by_name) > 0;
    };
    if (has(Part::kAttention)) name_norms(step);
    if (has(Part::kMlp) || has(Part::kExperts) || has(Part::kStateSpace)) {
      place_behind_named(step);
    } else if (has(Part::kAttention) && has(Part::kNorm)) {
      place_backwards(step);
      place_forwards(step);
      place_unfused(step);
      place_behind_norms(step);
      place_callers(step);
    }
    for (std::size_t place = 0; place < step.size(); ++place) {
      if (as_named[place].by_name != Part::kOther) continue;
      const trace::Kernel& kernel = (*defined_)[order[place]];
      ++runs[kind_of(kernel)][step[place].by_place];
      if (kernel.node != trace::StringId{})
        ++runs[{{}, kernel.node, kernel.op, {}}][step[place].by_place];
    }
  }
  return runs;
}

std::map<trace::StringId, double> PartFinder::runs_in_a_step() const {
  std::map<trace::StringId, double> most;
  for (const auto& [phase, order] : *steps_) {
    std::map<trace::StringId, double> runs;
    for (const trace::KernelId id : order) {
      const trace::StringId name = (*defined_)[id].name;
      most[name] = std::max(most[name], ++runs[name]);
    }
  }
  return most;
}

void PartFinder::assign(KernelTotals::Sums& sums) const {
  const auto by_place = runs_by_place();
  std::set<std::string_view> wrappers;
  for (const auto& [key, sum] : sums) {
    if (const auto wrapper = engines::adapter_around((*defined_)[(*defined_)[key.second].node]))
      wrappers.insert(*wrapper);
  }
  for (auto& [key, sum] : sums) {
    const trace::Kernel& kernel = (*defined_)[key.second];
    sum.part = key.first.phase == kEncode ? Part::kEncoder
               : wrappers.contains((*defined_)[kernel.node])
                   ? Part::kAdapter
                   : engines::part_by_names(kernel, *defined_);
    if (sum.part != Part::kOther || by_place.empty()) continue;
    auto found = by_place.find(kind_of(kernel));
    // A batch of a size that the first steps lack has other kernels for the same nodes.
    if (found == by_place.end()) found = by_place.find({{}, kernel.node, kernel.op, {}});
    if (found == by_place.end()) continue;
    double all = 0;
    for (const auto& [part, runs] : found->second) all += runs;
    for (const auto& [part, runs] : found->second) sum.shares[part] = runs / all;
    sum.part = std::ranges::max_element(sum.shares, {}, [](const auto& share) {
                 return share.second;
               })->first;
  }
}

std::vector<PartTotal> list_parts(const KernelTotals::Sums& sums, std::optional<int> segment,
                                  const Totals& totals) {
  std::map<std::pair<std::optional<std::string>, Part>, PartTotal> groups;
  std::map<std::optional<std::string>, double> ops_ms;
  for (const auto& [key, sum] : sums_of_segment(sums, segment)) {
    const Bucket& bucket = key.first;
    if (sum.is_queueing) continue;
    for (const auto& [part, share] :
         sum.shares.empty() ? std::map<Part, double>{{sum.part, 1}} : sum.shares) {
      PartTotal& group =
          groups.try_emplace({bucket.phase, part}, PartTotal{part, bucket.phase}).first->second;
      group.count += Scale{share}.of(sum.count);
      group.total_ms += sum.total_ms * share;
    }
    ops_ms[bucket.phase] += sum.total_ms;
  }
  std::vector<PartTotal> rows;
  for (auto& [key, row] : groups) {
    const PhaseShare share = share_of_phase(totals, row.phase, row.total_ms);
    row.percent = share.percent;
    row.ms_per_token = share.ms_per_token;
    row.percent_of_ops = row.total_ms > 0 ? 100 * row.total_ms / ops_ms[row.phase] : 0;
    rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), &PartTotal::total_ms);
  return rows;
}

}  // namespace lmprof::analysis

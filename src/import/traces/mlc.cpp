// Converts MLC-LLM's Chrome trace, which is also what LM-Meter saves as JSON. Each request is a
// thread, with slices such as "decode (17)". A batch's slice is repeated on each of its requests.
#include <algorithm>
#include <span>
#include <tuple>

#include "import/traces/dialect.h"
#include "import/traces/numbers.h"

namespace lmprof::import {
namespace {

// Gives "decode" for "decode (17)", and nothing for a name without such a count.
std::string_view without_count(std::string_view name) {
  const std::size_t open = name.rfind(" (");
  if (open == std::string_view::npos || !name.ends_with(')')) return {};
  const bool is_counted = whole_number(name.substr(open + 2, name.size() - open - 3)).has_value();
  return is_counted ? name.substr(0, open) : std::string_view();
}

bool is_evaluation(std::string_view name) { return name == "prefill" || name == "decode"; }

bool is_part_of_batch(std::string_view name) {
  for (const std::string_view start :
       {"embedding", "update logits", "apply ", "softmax", "copy probs", "renormaliz", "sampl"}) {
    if (name.starts_with(start)) return true;
  }
  return is_evaluation(name);
}

class Mlc : public Dialect {
 public:
  explicit Mlc(Conversion& conversion) : out_(&conversion) {}

  bool take(const Slice& slice) override {
    const ChromeEvent& event = slice.event;
    if (!event.has_text_tid || !event.category.empty()) return false;
    const std::string_view name = without_count(event.name);
    if (name.empty()) return false;
    slices_.push_back(
        {{out_->thread(event.pid, event.tid), out_->name(name), slice.begin, slice.duration},
         out_->name(event.name)});
    has_evaluations_ = has_evaluations_ || is_evaluation(name);
    has_drafts_ = has_drafts_ || name.starts_with("verify") || name.starts_with("proposal");
    return true;
  }

  void finish(const ChromeFile&) override {
    if (!has_evaluations_) {
      for (auto [range, full_name] : slices_) {
        range.name = full_name;
        out_->add_marker(range);
      }
      return;
    }
    out_->set_source("MLC-LLM");
    engine_ = out_->thread("MLC-LLM", "engine");
    out_->note(
        has_drafts_
            ? "The trace doesn't say how many drafts were accepted, so it is read as markers."
            : "The trace doesn't give the lengths of prompts. Prefill and decode last until "
              "the host has their result, so they include the softmax and its copy.");
    std::vector<Step> batch;
    bool is_evaluated = false;
    for (Step& step : steps()) {
      const std::string& name = name_of(step);
      if (has_drafts_ || !is_part_of_batch(name)) {
        out_->add_marker(step.range);
        continue;
      }
      if (is_evaluated && (name == "embedding" || is_evaluation(name))) {
        add_batch(batch);
        batch.clear();
        is_evaluated = false;
      }
      is_evaluated = is_evaluated || is_evaluation(name);
      batch.push_back(std::move(step));
    }
    add_batch(batch);
  }

 private:
  struct Counted {
    Range range;
    trace::StringId full_name;
  };
  struct Step {
    Range range;
    std::vector<trace::TrackId> requests;
  };

  const std::string& name_of(const Step& step) const { return out_->text(step.range.name); }

  // Merges the slices that several requests share into one step each, in order of time.
  std::vector<Step> steps() {
    const auto key = [](const Range& range) {
      return std::tuple(range.begin, range.duration, range.name);
    };
    std::ranges::stable_sort(slices_, {}, [&](const Counted& slice) { return key(slice.range); });
    std::vector<Step> all;
    for (const Counted& slice : slices_) {
      if (all.empty() || key(all.back().range) != key(slice.range)) all.push_back({slice.range});
      all.back().requests.push_back(slice.range.track);
    }
    return all;
  }

  trace::PhaseId add_phase(const Step& main, std::int64_t begin, std::int64_t end) {
    ForeignPhase phase{{engine_, main.range.name, begin, end - begin}};
    if (is_evaluation(name_of(main))) phase.detail = trace::PhaseDetail::kKernels;
    for (const trace::TrackId request : main.requests) {
      const auto next = static_cast<std::int32_t>(sequences_.size());
      const std::uint32_t tokens = name_of(main) == "prefill" ? 0 : 1;
      phase.sequences.push_back(
          {sequences_.try_emplace(request, next).first->second, -1, tokens, main.range.name});
      phase.tokens += tokens;
    }
    return out_->add_phase(std::move(phase));
  }

  // The "decode" slice only queues work. The first call that waits for it is the copy of the
  // probabilities, or where the GPU samples, the sampling.
  void add_batch(std::span<const Step> batch) {
    const Step* evaluation = nullptr;
    const Step* copy = nullptr;
    const Step* sampling = nullptr;
    std::int64_t end = std::numeric_limits<std::int64_t>::min();
    for (const Step& step : batch) {
      if (is_evaluation(name_of(step))) evaluation = &step;
      if (evaluation != nullptr && name_of(step) == "copy probs to CPU") copy = &step;
      if (name_of(step) == "sampling") sampling = &step;
      end = std::max(end, step.range.end());
    }
    if (evaluation == nullptr) {
      for (const Step& step : batch) out_->add_marker(step.range);
      return;
    }
    const bool samples_apart = copy != nullptr && sampling != nullptr;
    const std::int64_t begin = batch.front().range.begin;
    const std::int64_t result_at = samples_apart ? copy->range.end() : end;
    const trace::PhaseId evaluating = add_phase(*evaluation, begin, result_at);
    const trace::PhaseId choosing =
        samples_apart ? add_phase(*sampling, result_at, end) : evaluating;
    if (sampling != nullptr && copy == nullptr)
      out_->note("The GPU samples, so prefill and decode include the sampling.");
    out_->add_work({.kind = Work::Kind::kUnobserved,
                    .range = {engine_, out_->name("MLC's event trace has no kernels"), begin,
                              result_at - begin},
                    .phase = evaluating});
    for (const Step& step : batch) {
      const bool is_sampling = step.range.begin >= result_at && &step != copy;
      out_->add_work({.kind = Work::Kind::kStep,
                      .range = step.range,
                      .phase = is_sampling ? choosing : evaluating});
    }
  }

  Conversion* out_;
  std::vector<Counted> slices_;
  bool has_evaluations_ = false;
  bool has_drafts_ = false;
  trace::TrackId engine_{};
  std::map<trace::TrackId, std::int32_t> sequences_;
};

}  // namespace

std::unique_ptr<Dialect> make_mlc(Conversion& conversion) {
  return std::make_unique<Mlc>(conversion);
}

}  // namespace lmprof::import

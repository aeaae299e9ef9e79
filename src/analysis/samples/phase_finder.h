// Decides which phase a stack sample belongs to.
//
// A thread that runs phases has those. A worker has the phases of its process: it is a thread that
// runs ops, or one that runs no phase and is busy mainly while another evaluates. The samples of
// any other thread, such as a server's for HTTP, are in no phase.
#pragma once

#include <deque>

#include "analysis/samples/phase_index.h"
#include "analysis/samples/sample_log.h"

namespace lmprof::analysis {

class PhaseFinder {
 public:
  using ThreadId = SampleLog::ThreadId;

  PhaseFinder(const SampleLog& log, const Phases& phases, const trace::Definitions& defined) {
    std::map<ThreadId, std::vector<const Phase*>> of_thread;
    std::map<std::int32_t, std::vector<const Phase*>> of_process;
    std::map<std::int32_t, std::vector<const Phase*>> evaluations;
    std::vector<const Phase*> all;
    for (const Phase& phase : phases) {
      // Such a phase is short calls with the program's own work in between, at unknown times.
      if (!phase.encloses && !phase.is_evaluation() && phase.paused_ns > phase.time.length() / 2)
        continue;
      const trace::Track& track = defined[phase.track];
      of_thread[{track.pid, track.tid}].push_back(&phase);
      of_process[track.pid].push_back(&phase);
      if (phase.is_evaluation()) evaluations[track.pid].push_back(&phase);
      all.push_back(&phase);
    }
    // Most runs have one thread with phases, whose index then serves for its process and for all.
    const std::size_t count = all.size();
    all_ = &indexes_.emplace_back(std::move(all));
    const auto index_of = [&](std::vector<const Phase*> some) {
      return some.size() == count ? all_ : &indexes_.emplace_back(std::move(some));
    };
    for (auto& [thread, some] : of_thread) own_[thread] = index_of(std::move(some));
    for (auto& [pid, some] : of_process) {
      processes_[pid] = {index_of(std::move(some)), index_of(std::move(evaluations[pid]))};
    }
    const PhaseIndex* none = &indexes_.emplace_back();
    for (const auto& [id, thread] : log.threads()) {
      processes_.try_emplace(id.first, Process{none, none}).first->second.own_evaluation_samples +=
          count_in_evaluations(thread, *own_.try_emplace(id, none).first->second);
    }
  }
  PhaseFinder(const PhaseFinder&) = delete;
  PhaseFinder& operator=(const PhaseFinder&) = delete;

  bool runs_phases(ThreadId id) const { return !own_.at(id)->is_empty(); }

  bool is_worker(ThreadId id, const SampleLog::Thread& thread) const {
    const Process& process = processes_.at(id.first);
    if (runs_phases(id) || process.phases->is_empty()) return false;
    const std::size_t count = count_in_evaluations(thread, *process.evaluations);
    // A pool that spins between evaluations passes by the second count.
    return thread.runs_ops || (count > 0 && (2 * count >= thread.samples.size() ||
                                             4 * count >= process.own_evaluation_samples));
  }

  const Phase* phase_of(ThreadId id, bool is_worker, const SampleLog::Sample& sample) const {
    const Phase* own = sample.is_unclaimed ? nullptr : own_.at(id)->at(sample.ns);
    if (own != nullptr || (!is_worker && sample.kernel == trace::KernelId{})) return own;
    const Process& process = processes_.at(id.first);
    const Phase* evaluation = process.evaluations->at(sample.ns);
    return evaluation != nullptr ? evaluation : process.phases->at(sample.ns);
  }

  // The time between two phases of an answer is part of the next one's token. Null for other times.
  const Phase* next_in_answer(ThreadId id, double ns) const {
    const auto [before, after] = own_.at(id)->around(ns);
    const bool is_within = before != nullptr && after != nullptr && before->token >= 0 &&
                           after->token >= 0 && before->segment == after->segment;
    return is_within ? after : nullptr;
  }

  // Whether the process has begun its first phase by then.
  bool has_begun(std::int32_t pid, double ns) const {
    return processes_.at(pid).phases->around(ns).first != nullptr;
  }

  bool is_outside_phases(const SampleLog::Sample& sample) const {
    return sample.is_unclaimed || all_->at(sample.ns) == nullptr;
  }

 private:
  struct Process {
    const PhaseIndex* phases = nullptr;
    const PhaseIndex* evaluations = nullptr;
    std::size_t own_evaluation_samples = 0;
  };

  static std::size_t count_in_evaluations(const SampleLog::Thread& thread,
                                          const PhaseIndex& phases) {
    return std::ranges::count_if(thread.samples, [&](const SampleLog::Sample& sample) {
      const Phase* phase = phases.at(sample.ns);
      return phase != nullptr && phase->is_evaluation();
    });
  }

  std::deque<PhaseIndex> indexes_;
  const PhaseIndex* all_ = nullptr;
  std::map<ThreadId, const PhaseIndex*> own_;
  std::map<std::int32_t, Process> processes_;
};

}  // namespace lmprof::analysis

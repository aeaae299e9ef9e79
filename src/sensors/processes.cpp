// Samples the memory, page faults, reads and scheduling of each watched process, from /proc.
#include "sensors/processes.h"

#include <sstream>

#include "sensors/connections.h"
#include "sensors/neighbours.h"
#include "sensors/proc_stat.h"

namespace lmprof::sensors {
namespace {

using namespace trace::quantities;

class Process {
 public:
  Process(const Path& root, int pid) : folder_(root / "proc" / std::to_string(pid)), pid_(pid) {}

  // False once the process is gone.
  bool read(Samples& samples) {
    const ProcStat status(folder_ / "stat");
    if (!status.is_whole()) return false;
    const auto add = [&](trace::Quantity quantity, std::optional<double> value, double scale = 1) {
      if (!value) return;
      const std::string subject = "process " + std::to_string(pid_);
      if (is_new_ && quantity.kind == kCumulative)
        samples.push_back({subject, quantity, 0, pid_, 0, status.started_ns()});
      samples.push_back({subject, quantity, *value * scale, pid_});
    };
    const std::string memory = text_or_empty(folder_ / "status");
    add(kResidentMemory, field_of(memory, "VmRSS:"), 1024);
    add(kPeakMemory, field_of(memory, "VmHWM:"), 1024);
    add(kMinorFaults, status.minor_faults());
    add(kMajorFaults, status.major_faults());
    add(kBytesRead, field_of(text_or_empty(folder_ / "io"), "read_bytes:"));
    add(kSystemTime, status.system_ms());
    read_threads(samples);
    if (!allowed_cpus_.empty())
      add(kAllowedCpus, static_cast<double>(std::exchange(allowed_cpus_, {}).size()));
    add(kVoluntarySwitches, voluntary_);
    add(kInvoluntarySwitches, involuntary_);
    is_new_ = false;
    return true;
  }

  // How long its threads waited for a core since the last call.
  double take_queued_ms() { return std::exchange(queued_ms_, 0); }

 private:
  struct Thread {
    std::string subject;
    std::string schedule;
    double core = 0;
    double queued_ms = 0;
    double voluntary = 0;
    double involuntary = 0;
  };

  void read_thread(const Path& folder, int tid, Thread& thread, Samples& samples) {
    // schedstat has the thread's time on a core and in the run queue. If neither has changed, the
    // thread has not run, and its other files need not be read.
    std::string schedule = text_or_empty(folder / "schedstat");
    if (schedule.empty() || schedule != thread.schedule) {
      const ProcStat status(folder / "stat");
      if (!status.is_whole()) return;
      if (thread.subject.empty()) {
        thread.subject = "thread " + std::to_string(tid);
        if (!schedule.empty())
          samples.push_back({thread.subject, kRunQueueDelay, 0, pid_, tid, status.started_ns()});
      }
      thread.schedule = std::move(schedule);
      thread.core = status.core();
      // The process's own file counts the switches of its first thread only.
      const std::string text = text_or_empty(folder / "status");
      const auto count_on = [&](const char* key, double& own, double& total) {
        const double count = field_of(text, key).value_or(own);
        total += count - std::exchange(own, count);
      };
      count_on("voluntary_ctxt_switches:", thread.voluntary, voluntary_);
      count_on("nonvoluntary_ctxt_switches:", thread.involuntary, involuntary_);
      constexpr std::string_view kKey = "Cpus_allowed_list:\t";
      if (const std::size_t key = text.find(kKey); key != std::string::npos) {
        const std::size_t list = key + kKey.size();
        for (const int cpu : parse_cpu_list(text.substr(list, text.find('\n', list) - list)))
          allowed_cpus_.insert(cpu);
      }
    }
    samples.push_back({thread.subject, kCore, thread.core, pid_, tid});
    double running_ns = 0;
    double waiting_ns = 0;
    if (std::istringstream(thread.schedule) >> running_ns >> waiting_ns) {
      samples.push_back({thread.subject, kRunQueueDelay, waiting_ns / 1e6, pid_, tid});
      queued_ms_ += waiting_ns / 1e6 - std::exchange(thread.queued_ms, waiting_ns / 1e6);
    }
  }

  void read_threads(Samples& samples) {
    std::map<int, Thread> alive;
    for (const Path& folder : entries(folder_ / "task")) {
      const int tid = std::atoi(folder.filename().c_str());
      read_thread(folder, tid, alive[tid] = std::move(threads_[tid]), samples);
    }
    threads_ = std::move(alive);
  }

  Path folder_;
  int pid_;
  bool is_new_ = true;
  std::map<int, Thread> threads_;
  std::set<int> allowed_cpus_;
  double queued_ms_ = 0;
  double voluntary_ = 0;
  double involuntary_ = 0;
};

}  // namespace

void watch_processes(Survey& survey, const Path& root, const std::shared_ptr<ProcessList>& list) {
  if (!can_read(root / "proc/self/stat"))
    return survey.cannot("memory and faults", "/proc can't be read", "mount it");
  if (root == "/" && !proc_shows_own_namespace()) {
    return survey.cannot("memory and faults", "/proc shows the processes outside this container",
                         "mount it anew, as `unshare --mount-proc` does");
  }
  survey.can("memory and faults", "for each process");
  if (can_read(root / "proc/self/schedstat")) {
    survey.can("run-queue delay", "for each thread");
  } else {
    survey.cannot("run-queue delay", "the kernel keeps no schedstat",
                  "use one that is built with CONFIG_SCHED_INFO");
  }
  survey.sensors.push_back({"processes", kFastPeriod,
                            [=, watched = std::map<int, Process>(),
                             neighbours = Neighbours(root / "proc")](Samples& samples) mutable {
                              for (const int pid : list->take_added())
                                watched.try_emplace(pid, root, pid);
                              for (auto entry = watched.begin(); entry != watched.end();) {
                                entry = entry->second.read(samples) ? std::next(entry)
                                                                    : watched.erase(entry);
                              }
                              std::set<int> own;
                              double queued_ms = 0;
                              for (auto& [pid, process] : watched) {
                                own.insert(pid);
                                queued_ms += process.take_queued_ms();
                              }
                              neighbours.read(own, queued_ms, samples);
                              list->set_alive(own);
                            }});
  if (root != "/") return;
  survey.sensors.push_back(
      {"connections", kFastPeriod, [=, connections = Connections()](Samples& samples) mutable {
         connections.read(list->alive(), samples);
       }});
}

}  // namespace lmprof::sensors

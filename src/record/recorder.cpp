// The recorder's main loop: starts the command, enters a running process or waits for an Android
// app, has each source of events write in rounds, and ends the trace.
#include "record/recorder.h"

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <future>

#include "abi/protocol.h"
#include "facts/facts.h"
#include "record/common/failure.h"
#include "record/common/platform.h"
#include "record/common/process_tree.h"
#include "record/doctor/diagnosis.h"
#include "record/flight/flight_recorder.h"
#include "record/launch/child.h"
#include "record/launch/orphans.h"
#include "record/launch/page_cache.h"
#include "record/launch/signal_relay.h"
#include "record/limits/device_limits.h"
#include "record/output/output_file.h"
#include "record/output/trace_start.h"
#include "record/session/shared_session.h"
#include "record/sources/attacher.h"
#include "record/sources/cpu_meter.h"
#include "record/sources/drain.h"
#include "record/sources/pause_watch.h"
#include "record/sources/sampler.h"
#include "record/sources/sensor_log.h"

namespace lmprof::record {
namespace {

// It costs up to 0.3% of decode, and is prime, so that it doesn't keep step with the program.
constexpr int kUsualSampleRate = 23;

// The share of the time that timing ops may cost, without --max-overhead. A slow step that is saved
// should have its ops, so --save-when allows as much as the reported speeds may be off by.
float usual_overhead_of_ops(const RecordingPlan& plan) {
  if (!plan.skips_steps) return 0;
  return plan.flight && plan.flight->slow.has_any() ? 0.02F : 0.01F;
}

std::optional<OverheadLimit> limit_of(const RecordingPlan& plan) {
  if (!plan.max_overhead) return std::nullopt;
  cpu_set_t usable;
  const bool is_known = sched_getaffinity(0, sizeof(usable), &usable) == 0;
  return OverheadLimit(*plan.max_overhead, is_known ? CPU_COUNT(&usable) : 1);
}

int sample_rate_of(const RecordingPlan& plan, std::optional<OverheadLimit>& limit) {
  if (limit) return limit->choose_sample_rate(plan.sample_rate, kUsualSampleRate);
  return plan.sample_rate.value_or(plan.level == abi::Level::kPhase ? 0 : kUsualSampleRate);
}

trace::Writer start_trace(const OutputFile& file, const RecordingPlan& plan,
                          const ProbeClock& clock) {
  try {
    trace::Writer writer(file.descriptor());
    const char* level = plan.level == abi::Level::kPhase ? "phase"
                        : plan.skips_steps               ? "auto"
                                                         : "kernel";
    write_trace_start(writer, plan.command, level, clock, plan.pid);
    return writer;
  } catch (const std::system_error& error) {
    throw Failure("can't write the trace to " + plan.output.string() + ": " +
                  error.code().message() + ". Free some space, or choose another path with -o.");
  }
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  // Renamed into place, since another process waits for the file and must not see a part of it.
  const std::filesystem::path partial = path.string() + ".part";
  std::ofstream(partial) << text;
  std::filesystem::rename(partial, path);
}

class Recording {
 public:
  Recording(const RecordingPlan& plan, posix::Descriptor parent, posix::Descriptor earlier_session)
      : plan_(&plan),
        relay_(std::move(parent)),
        output_(!plan.pid_file.empty() && starts_command()),
        file_(plan.output, "Choose another path with -o."),
        session_(plan.level, clock_, session_folder_ ? session_folder_->path() : plan.app_folder,
                 std::move(earlier_session)) {
    relay_.announce_session(session_.key().socket);
    session_.header().ops_overhead = usual_overhead_of_ops(plan);
    session_.header().is_overhead_limited = limit_.has_value();
    if (limit_) hold_to_limit();
    session_.header().times_allocations = plan.allocations;
    session_.header().emit = plan.emit;
    std::copy(plan.phase_rules.begin(), plan.phase_rules.end(),
              session_.header().phase_rules.begin());
    if (!plan.pid_file.empty()) write_file(plan.pid_file, std::to_string(getpid()));
    if (plan.has_lifeline) relay_.hold_lifeline();
    set_up_page_cache();
    // The power from before the command is the idle baseline.
    const bool has_idle_time = sensors_.measures_power() && plan.pid == 0;
    const auto idle_until = Clock::now() + (has_idle_time ? plan.idle : Clock::duration());
    while (Clock::now() < idle_until && !relay_.was_asked_to_stop()) run_round();
    if (relay_.was_asked_to_stop())
      throw Failure("stopped before the command had started.", 128 + SIGINT);
  }

  int run_command() {
    Injection injection(plan_->libraries, plan_->other_libraries, session_, plan_->level,
                        plan_->emit);
    for (const std::string& conflict : injection.conflicts()) note(conflict);
    sensors_.count_for_next_program();
    sampler_.sample(sample_rate_);
    const std::uint64_t start_ns = elapsed_ns();
    InheritedSignals signals = relay_.inherited();
    signals.must_heed_interrupts = plan_->duration || plan_->has_lifeline;
    const Child child(plan_->command, injection, signals, output_);
    begin(start_ns);
    relay_.announce(child.pid());
    sensors_.watch(child.pid());
    std::optional<Child::End> ended = child.end();
    for (; !ended; ended = child.end()) {
      if (is_over_time()) relay_.interrupt_job();
      run_round();
      orphans_.reap(child.pid());
    }
    const std::uint64_t end_ns = elapsed_ns();
    relay_.announce_end(ended->exit_code);
    for (EventSource* source : sources_) source->command_ended();
    const double peak_bytes = child.reap();
    sensors_.write(
        {"command", trace::quantities::kPeakMemory, peak_bytes, 0, 0, clock_.origin_ns() + end_ns});

    const bool has_orphans = wait_for_orphans();
    session_.sockets().reset();
    if (has_orphans) injection.keep_libraries();
    for (EventSource* source : sources_) source->finish();
    note_what_was_missed(has_orphans, ended->signal != 0);
    note_unused_phase_rules();
    return end({end_ns, ended->exit_code, ended->signal});
  }

  int follow_app() {
    begin(elapsed_ns());
    write_file(plan_->app_folder / abi::kLocatorFile, session_.locator());
    while (!relay_.was_asked_to_stop() && !is_over_time()) run_round();
    const std::uint64_t end_ns = elapsed_ns();
    for (EventSource* source : sources_) source->command_ended();
    for (EventSource* source : sources_) source->finish();
    if (std::filesystem::exists(plan_->app_folder / abi::kAppEndedFile))
      note("The app was killed or crashed while it was recorded.", true);
    if (!drain_.saw_events()) note(explain_empty_app(session_.header()));
    note_unused_phase_rules();
    return end({end_ns});
  }

  int follow_process() {
    const pid_t pid = plan_->pid;
    const std::string name = name_of_process(pid);
    // Before the hooks come, since this can take long enough for their rings to overflow.
    sampler_.drop_samples_before(UINT64_MAX);
    sampler_.sample(sample_rate_, family_of(pid));
    Attacher attacher(pid, plan_->libraries, plan_->other_libraries, session_, writer_);
    sources_.push_back(&attacher);
    writer_.write(trace::Property{.key = writer_.intern(facts::kAttachedTo), .number = pid});
    const auto goes_on = [&] {
      return !relay_.was_asked_to_stop() && !relay_.has_lost_parent() && !process_has_ended(pid);
    };
    do {
      run_round();
    } while (attacher.is_arriving() && goes_on());
    if (!attacher.has_entered_any() && process_has_ended(pid))
      throw Failure(name + " ended before it could be recorded.");
    // Only now, or the engine's work until the hooks came would seem to be outside its phases.
    sampler_.drop_samples_before(abi::monotonic_ns());
    const std::uint64_t start_ns = elapsed_ns();
    // A server may start its engine later. But after a refusal, nothing more is to come.
    if (!attacher.has_entered_any() && attacher.was_refused() && !sampler_.is_sampling())
      throw Failure(attacher.why_none_was_entered());

    begin(start_ns);
    relay_.announce_attached(pid);
    std::fprintf(stderr, "Recording %s.%s\n", name.c_str(),
                 plan_->duration ? "" : " Press Ctrl-C to stop.");
    if (attacher.was_refused())
      std::fprintf(stderr, "%s\n", attacher.why_none_was_entered().c_str());
    while (goes_on() && !is_over_time()) run_round();
    let_batches_end(pid);
    const std::uint64_t end_ns = elapsed_ns();
    if (process_has_ended(pid)) note("The recording ended when " + name + " did.");
    if (!attacher.has_entered_any() && !attacher.was_refused())
      note(attacher.why_none_was_entered());
    const bool has_anything = attacher.has_entered_any() || sampler_.is_sampling();
    for (EventSource* source : sources_) source->command_ended();
    for (EventSource* source : sources_) source->finish();
    if (attacher.has_entered_any() && !drain_.saw_events())
      note("The engine began nothing that lmprof can see. Make it generate while it is recorded.");
    end({end_ns});
    return has_anything ? 0 : kOwnFailure;
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kTimeForOrphans{300};

  bool starts_command() const { return plan_->app_folder.empty() && plan_->pid == 0; }
  std::uint64_t elapsed_ns() const { return abi::monotonic_ns() - clock_.origin_ns(); }
  void note(const std::string& text, bool missed = false) {
    writer_.write(trace::Note{writer_.intern(text), missed});
  }

  // Helpers often end a moment after their parent, as Python's resource tracker does. True if any
  // process is still running then.
  bool wait_for_orphans() {
    const auto deadline = Clock::now() + kTimeForOrphans;
    while (orphans_.reap()) {
      if (Clock::now() >= deadline) return true;
      run_round(kLongestPeriod);
    }
    return false;
  }

  // The phases that have begun get a moment to end. The level stays until then, or they would lack
  // their last ops.
  void let_batches_end(pid_t pid) {
    drain_.refuse_new_phases();
    const auto deadline = Clock::now() + std::chrono::seconds(2);
    do {
      run_round(std::chrono::milliseconds(5));
    } while (drain_.has_open_batch() && Clock::now() < deadline && !process_has_ended(pid));
    session_.header().level = abi::Level::kOff;
  }

  void note_what_was_missed(bool has_orphans, bool was_killed) {
    std::set<pid_t> alive = drain_.live_processes();
    if (has_orphans) std::ranges::copy(orphans_.alive(), std::inserter(alive, alive.end()));
    for (const std::string& text : explain_outliving_processes(alive)) note(text, true);
    const std::vector<std::string> programs =
        explain_missed_programs(session_.header(), was_killed);
    for (const std::string& text : programs) note(text, true);
    if (!drain_.saw_events() && programs.empty())
      note(explain_empty_recording(plan_->command.front(), session_.header()),
           session_.header().processes == 0 && !was_killed);
  }

  void note_unused_phase_rules() {
    for (std::size_t rule = 0; rule < plan_->phase_rules.size(); ++rule) {
      if ((session_.header().matched_phase_rules >> rule & 1) != 0) continue;
      note("No marker's name matched --phase-marker for " +
           std::string(plan_->phase_rules[rule].phase.data()) +
           ". `lmprof report --by marker` lists the names.");
    }
  }

  void set_up_page_cache() {
    if (plan_->start.empty()) return;
    writer_.write(trace::Property{.key = writer_.intern(facts::kStart),
                                  .text = writer_.intern(plan_->start)});
    if (plan_->start == "warm") return read_into_memory(plan_->command);
    for (const std::string& name : evict_from_memory(plan_->command)) {
      note("The start was not cold: " + name +
           " stayed in memory. Keep it on a disk, and end other programs that have it open.");
    }
  }

  // Has every source write its events, then sleeps until the next round is due or a signal comes.
  void run_round(std::chrono::milliseconds period = kLongestSlowedPeriod) {
    for (EventSource* source : sources_) source->begin_round();
    for (EventSource* source : sources_) period = std::min(period, source->write_round());
    for (EventSource* finder : sources_) {
      for (const int pid : finder->take_new_processes()) {
        for (EventSource* source : sources_) source->watch(pid);
        if (limit_) cpu_meter_.watch(pid);
      }
    }
    const trace::Track& evaluator = drain_.last_evaluator();
    sampler_.follow_waits_of(evaluator.pid, static_cast<int>(evaluator.tid));
    if (flight_) end_round_of_flight();
    if (limit_) hold_to_limit();
    const auto time_left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    period = std::min(period, std::max(time_left, kLongestPeriod));
    const std::optional<SessionSockets>& sockets = session_.sockets();
    relay_.wait(period, sockets ? sockets->descriptors() : std::vector<int>());
    if (sockets) sockets->answer();
  }

  void hold_to_limit() {
    limit_->add(cpu_meter_.read());
    session_.header().ops_overhead = static_cast<float>(limit_->for_ops());
    for (EventSource* source : sources_) source->slow_down(limit_->slowdown());
  }

  void end_round_of_flight() {
    if (relay_.take_request_to_save()) {
      flight_->save_recent_detail(elapsed_ns());
      std::fputs("lmprof: the recent detail is saved.\n", stderr);
    }
    // Until then, another thread may be giving the file its name.
    if (is_published_) flight_->end_round(elapsed_ns());
    if (flight_->take_wish_for_ops()) ++session_.header().steps_asked_for;
  }

  // Whether --duration has just run out. True only once.
  bool is_over_time() {
    if (Clock::now() < deadline_) return false;
    deadline_ = Clock::time_point::max();
    return true;
  }

  void begin(std::uint64_t start_ns) {
    limits_.write_known();
    if (plan_->duration) deadline_ = Clock::now() + *plan_->duration;
    writer_.write(trace::Property{.key = writer_.intern(facts::kCommandStart),
                                  .number = static_cast<std::int64_t>(start_ns)});
    // Replacing a file may wait for the disk, while a running engine fills its rings.
    std::future<std::error_code> published = std::async(
        plan_->pid != 0 ? std::launch::async | std::launch::deferred : std::launch::deferred,
        [this] { return file_.publish(); });
    while (published.wait_for(std::chrono::milliseconds(5)) == std::future_status::timeout)
      run_round(std::chrono::milliseconds(0));
    if (const std::error_code error = published.get()) {
      std::fprintf(stderr, "lmprof: can't replace %s: %s. The trace goes to %s.\n",
                   plan_->output.c_str(), error.message().c_str(), file_.temporary_path().c_str());
    }
    is_published_ = true;
  }

  int end(const trace::RecordingEnd& last) {
    for (const std::string& text : limit_ ? limit_->notes() : std::vector<std::string>())
      note(text);
    if (flight_) flight_->finish_rewrite();
    writer_.flush();
    // An app or a running process goes on after its recording, and would lower the figures.
    if (drain_.saw_events() && plan_->level == abi::Level::kKernel && starts_command())
      limits_.measure_if_unknown();
    // So would a process that outlives the command, which may be the one that has the GPU.
    limits_.write_of_gpus(drain_.gpu_queues(), starts_command() && !orphans_.reap());
    // The end goes into a small chunk of its own, which may fit on a full disk where the last
    // events didn't.
    writer_.flush();
    writer_.write(last);
    writer_.flush();
    if (writer_.unwritten_events() > 0) {
      std::fprintf(stderr, "lmprof: %llu events could not be written to %s: %s.\n",
                   static_cast<unsigned long long>(writer_.unwritten_events()),
                   plan_->output.c_str(), std::strerror(writer_.write_error()));
    }
    return last.exit_code;
  }

  const RecordingPlan* plan_;
  std::optional<OverheadLimit> limit_ = limit_of(*plan_);
  int sample_rate_ = sample_rate_of(*plan_, limit_);
  CpuMeter cpu_meter_;
  SignalRelay
      relay_;  // before all that has threads, so that every thread starts with the signals blocked
  Orphans orphans_;
  OutputRelay output_;
  OutputFile file_;
  ProbeClock clock_;
  // On Android, a later recorder could not open a running process's memfd, so that gets a file.
  std::unique_ptr<posix::ScratchFolder> session_folder_ =
      kIsOnAndroid && plan_->pid != 0 ? std::make_unique<posix::ScratchFolder>() : nullptr;
  SharedSession session_;
  trace::Writer writer_ = start_trace(file_, *plan_, clock_);
  std::unique_ptr<FlightRecorder> flight_ =
      plan_->flight ? std::make_unique<FlightRecorder>(*plan_->flight, writer_, file_) : nullptr;
  bool is_published_ = false;
  DeviceLimits limits_{writer_, plan_->libraries};
  Drain drain_{session_, clock_, writer_};
  PauseWatch pauses_{clock_.origin_ns(), writer_};
  SensorLog sensors_{clock_, writer_, plan_->receives_sensors, plan_->pid};
  Sampler sampler_{clock_.origin_ns(), writer_};
  // The rings come last, so that a pause or a sample is in the trace before the events that it
  // falls into.
  std::vector<EventSource*> sources_ = {&sensors_, &pauses_, &sampler_, &drain_};
  Clock::time_point deadline_ = Clock::time_point::max();
};

}  // namespace

int record(const RecordingPlan& plan, posix::Descriptor parent) {
  Recording recording(plan, std::move(parent),
                      plan.pid != 0 ? claim_process(plan.pid) : posix::Descriptor());
  if (plan.pid != 0) return recording.follow_process();
  return plan.app_folder.empty() ? recording.run_command() : recording.follow_app();
}

}  // namespace lmprof::record

#include "record/recorder.h"

#include <sys/wait.h>

#include <chrono>
#include <cstdio>
#include <cstring>

#include "record/child.h"
#include "record/command_mask.h"
#include "record/diagnosis.h"
#include "record/drain.h"
#include "record/failure.h"
#include "record/machine.h"
#include "record/output_file.h"
#include "record/signal_relay.h"

namespace lmprof::record {
namespace {

trace::Writer start_trace(const OutputFile& file, const RecordingPlan& plan,
                          const ProbeClock& clock) {
  try {
    trace::Writer writer(file.descriptor());
    const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
    const auto since_origin = static_cast<std::int64_t>(abi::monotonic_ns() - clock.origin_ns());
    trace::RecordingBegin begin{unix_time.count() - since_origin, clock.origin_ns()};
    for (const std::string& word : mask_command(plan.command)) {
      begin.command.push_back(writer.intern(word));
    }
    writer.write(begin);
    const auto property = [&](const char* key, const char* text) {
      writer.write(trace::Property{.key = writer.intern(key), .text = writer.intern(text)});
    };
    property("recording.lmprof", LMPROF_VERSION);
    property("recording.level", plan.level == abi::Level::kKernel ? "kernel" : "phase");
    property("recording.clock",
             clock.source() == abi::ClockSource::kCycleCounter ? "cycle counter" : "monotonic");
    write_machine_properties(writer);
    writer.flush();
    return writer;
  } catch (const std::system_error& error) {
    throw Failure("can't write the trace to " + plan.output.string() + ": " +
                  error.code().message() + ". Free some space, or choose another path with -o.");
  }
}

}  // namespace

int record(const RecordingPlan& plan, FileDescriptor front) {
  SignalRelay relay(std::move(front));
  OutputFile file(plan.output);
  const ProbeClock clock;
  const SharedSession session(plan.level, clock);
  trace::Writer writer = start_trace(file, plan, clock);
  Drain drain(session, clock, writer);

  const Injection injection(plan.libraries, session.locator(), plan.level);
  const Child child(plan.command, injection, relay.inherited());
  if (const std::error_code error = file.publish()) {
    std::fprintf(stderr, "lmprof: can't replace %s: %s. The trace goes to %s.\n",
                 plan.output.c_str(), error.message().c_str(), file.temporary_path().c_str());
  }
  relay.announce(child.pid());

  int status = 0;
  while (waitpid(child.pid(), &status, WNOHANG) == 0) relay.wait(drain.round());

  const auto note = [&](const std::string& text) {
    writer.write(trace::Note{writer.intern(text)});
  };
  for (const int pid : drain.finish()) {
    note("Process " + std::to_string(pid) +
         " outlived the command, and its later work was not recorded. Keep it in the foreground.");
  }
  if (!drain.saw_events()) note(explain_empty_recording(plan.command.front(), session.header()));
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  const int exit_code = signal != 0 ? 128 + signal : WEXITSTATUS(status);
  // In a chunk of its own, which may fit where the last events didn't.
  writer.flush();
  writer.write(trace::RecordingEnd{abi::monotonic_ns() - clock.origin_ns(), exit_code, signal});
  writer.flush();
  if (writer.unwritten_events() > 0) {
    std::fprintf(stderr, "lmprof: %llu events could not be written to %s: %s.\n",
                 static_cast<unsigned long long>(writer.unwritten_events()), plan.output.c_str(),
                 std::strerror(writer.write_error()));
  }
  return exit_code;
}

}  // namespace lmprof::record

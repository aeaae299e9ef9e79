// Writes a trace's first events, and flushes them so that a full disk shows before recording.
#include "record/output/trace_start.h"

#include <chrono>
#include <ctime>

#include "facts/facts.h"
#include "record/output/command_mask.h"
#include "record/output/machine.h"

namespace lmprof::record {

void write_trace_start(trace::Writer& writer, const std::vector<std::string>& command,
                       const char* level, const ProbeClock& clock, int pid) {
  const std::chrono::nanoseconds unix_time = std::chrono::system_clock::now().time_since_epoch();
  const auto since_origin = static_cast<std::int64_t>(abi::monotonic_ns() - clock.origin_ns());
  trace::RecordingBegin begin{unix_time.count() - since_origin, clock.origin_ns()};
  for (const std::string& word : mask_command(command)) {
    begin.command.push_back(writer.intern(word));
  }
  writer.write(begin);
  const auto property = [&](const char* key, const char* text) {
    writer.write(trace::Property{.key = writer.intern(key), .text = writer.intern(text)});
  };
  property(facts::kLmprofVersion, LMPROF_VERSION);
  property(facts::kLevel, level);
  property(facts::kClock,
           clock.source() == abi::ClockSource::kCycleCounter ? "cycle counter" : "monotonic");
  // An external power meter usually logs in local time, so joining its log needs this offset.
  const std::time_t seconds = std::time(nullptr);
  std::tm local{};
  localtime_r(&seconds, &local);
  writer.write(trace::Property{.key = writer.intern(facts::kUtcOffset), .number = local.tm_gmtoff});
  write_machine_properties(writer, pid);
  writer.flush();
}

}  // namespace lmprof::record

// Makes a long trace from a real one, by playing it again and again, as one run. Prints its kernel
// spans, counting each thread's. Usage: repeat_trace TRACE LONGER SPANS
#include <fcntl.h>

#include <algorithm>
#include <cstdio>

#include "trace/reader.h"
#include "trace/writer.h"

namespace {

using namespace lmprof::trace;

// Copies each definition that a value refers to.
class Translator {
 public:
  Translator(const Reader& reader, Writer& writer)
      : defined_(&reader.definitions()), writer_(&writer) {}

  template <class Value>
  void operator()(Value& value) {
    if constexpr (DefinitionId<Value>) {
      if (value == Value{}) return;
      auto definition = (*defined_)[value];
      (*this)(definition);
      value = writer_->intern(definition);
    } else if constexpr (HasFields<Value>) {
      std::apply([&](auto&... field) { ((*this)(field), ...); }, value.fields());
    } else if constexpr (kIsList<Value>) {
      for (auto& item : value) (*this)(item);
    }
  }

 private:
  const Definitions* defined_;
  Writer* writer_;
};

struct Length {
  Ticks ticks = 0;
  std::int64_t ns = 0;
  PhaseId phases = 1 << 24;
};

template <class Kind>
void move_on(Kind& event, const Length& length, const WrittenDefinitions& defined) {
  if constexpr (requires { event.track; }) {
    const Ticks step =
        defined[event.track].clock != 0 ? length.ticks : static_cast<Ticks>(length.ns);
    if constexpr (requires { event.time; }) event.time += step;
    if constexpr (requires { event.begin; }) event.begin += step;
  }
  if constexpr (requires { event.phase; }) event.phase += event.phase != 0 ? length.phases : 0;
  if constexpr (requires { event.ticks; }) event.ticks += length.ticks;
  if constexpr (requires { event.host_ns; }) event.host_ns += length.ns;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 4) return 2;
  Reader reader(argv[1]);
  Writer writer(open(argv[2], O_WRONLY | O_CREAT | O_TRUNC, 0600));
  std::vector<Event> events;
  std::vector<ClockSnapshot> snapshots;
  while (std::optional<Event> event = reader.next()) {
    std::visit(Translator(reader, writer), events.emplace_back(*event));
    if (const auto* snapshot = std::get_if<ClockSnapshot>(&*event)) snapshots.push_back(*snapshot);
  }
  const Length length{snapshots.back().ticks - snapshots.front().ticks,
                      snapshots.back().host_ns - snapshots.front().host_ns};

  unsigned long long spans = 0;
  for (bool is_first = true; spans < std::stoull(argv[3]); is_first = false) {
    for (Event& event : events) {
      if (!is_first)
        std::visit([&](auto& kind) { move_on(kind, length, writer.definitions()); }, event);
      if (const auto* run = std::get_if<GraphRun>(&event)) spans += run->durations.size();
      if (&event != &events.back() && (is_first || !std::holds_alternative<RecordingBegin>(event)))
        writer.write(event);
    }
  }
  writer.write(events.back());
  writer.flush();
  std::printf("%llu\n", spans);
}

// Writes the trace of a made-up server, with COUNT of one thing, for bench/scaling.py. Each of the
// COUNT brings the same work, so the trace's length follows it.
// Usage: scaled_trace requests|segments|processes|threads|phases|markers|kernels COUNT FILE
#include <fcntl.h>

#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "facts/facts.h"
#include "trace/quantities.h"
#include "trace/writer.h"

namespace {

using namespace lmprof;
using namespace lmprof::trace;

constexpr Ticks kNsAnOp = 100'000;

// Who serves a request.
struct Server {
  std::int32_t pid = 100;
  std::int64_t tid = 100;  // its worker has the next
  ContextId context = 1;
};

class Script {
 public:
  explicit Script(int file) : writer_(file) {
    writer_.write(RecordingBegin{1'800'000'000'000'000'000, 0, {name("server")}});
    writer_.write(
        Property{0, name(facts::kClusters), name("0 little up to 1000 MHz; 1 big up to 2000 MHz")});
    Graph graph;
    for (std::int32_t layer = 0; layer < 2; ++layer) {
      for (const char* op : {"RMS_NORM", "MUL_MAT", "ADD"})
        graph.kernels.push_back(kernel(op + ("-" + std::to_string(layer)), op, layer));
    }
    graph_ = writer_.intern(graph);
    writer_.write(StackFrame{1, 1, name("main"), name("server")});
    writer_.write(StackFrame{2, 1, name("evaluate"), name("server")});
  }

  void load(const Server& by) {
    for (const auto& [key, text] :
         {std::pair{facts::kEngine, "llama.cpp"}, {facts::kModelFile, "model.gguf"}})
      writer_.write(Property{by.context, name(key), name(text)});
    writer_.write(Property{by.context, name(facts::kThreads), {}, 2});
    phase({.track = thread(by), .name = name("load")}, 0);
    read(by.pid, 0, "model " + std::to_string(by.context), quantities::kWeights, 1e8);
  }

  // A prompt and four tokens.
  void serve(const Server& by) {
    const auto prompt = static_cast<std::uint32_t>(8 + 8 * (++requests_ % 4));
    const Ticks arrived = now_;
    read_sensors(by);
    phase({.track = thread({by.pid, by.pid + 1'000'000}), .name = name("tokenize")}, prompt);
    writer_.write(SequenceChange{by.context, SequenceChange::Kind::kRemoved});
    evaluate(by, {.depth = 0, .tokens = prompt, .input = Input::kGiven, .outputs = 1});
    for (std::int32_t made = 0; made < 4; ++made) {
      const std::int32_t depth = static_cast<std::int32_t>(prompt) + made;
      phase({.track = thread(by),
             .name = name("sampling"),
             .context = by.context,
             .sequences = {{.depth = depth, .tokens = 1}}},
            1);
      evaluate(by, {.depth = depth, .tokens = 1, .input = Input::kSampled, .outputs = 1});
    }
    writer_.write(Unanswered{arrived, now_});
    read_sensors(by);
  }

  // A phase that the program marks itself, with an op in it.
  void mark_phase(const std::string& text) {
    phase({.track = thread({}), .name = name(text), .detail = PhaseDetail::kKernels}, 1,
          [&](PhaseId id) { run_op(id, "step"); });
    read_sensors({});
  }
  void mark_range(const std::string& text) {
    const Ticks ns = kNsAnOp + random_() % kNsAnOp;
    writer_.write(Span{thread({}), SpanKind::kMarker, name(text), 0, pass(ns), ns});
  }
  // A token whose op has this name.
  void run_kernel(const std::string& text) {
    const auto depth = static_cast<std::int32_t>(phases_ % 8);
    phase({.track = thread({}),
           .name = name("decode"),
           .context = 1,
           .detail = PhaseDetail::kKernels,
           .sequences = {{.depth = depth, .tokens = 1, .phase = name("decode")}}},
          1, [&](PhaseId id) { run_op(id, text); });
  }

  void end() {
    writer_.write(RecordingEnd{now_});
    writer_.flush();
  }

 private:
  StringId name(std::string_view text) { return writer_.intern(text); }
  Ticks pass(Ticks ns) { return std::exchange(now_, now_ + ns); }
  TrackId thread(const Server& by) {
    return writer_.intern(Track{.pid = by.pid, .tid = by.tid, .process_name = name("server")});
  }
  KernelId kernel(const std::string& text, const std::string& op, std::int32_t layer) {
    const Tensor row{name("f32"), {512, 1}};
    return writer_.intern(Kernel{.name = name(text),
                                 .op = name(op),
                                 .layer = layer,
                                 .device = name("CPU"),
                                 .backend = name("CPU"),
                                 .output = row,
                                 .inputs = {{name("q4_0"), {512, 512}}, row}});
  }
  void run_op(PhaseId id, const std::string& op) {
    writer_.write(KernelSpan{thread({}), kernel(op, op, 0), id, 0, pass(kNsAnOp), kNsAnOp});
  }

  void phase(PhaseBegin begin, std::uint32_t tokens, auto work) {
    begin.phase = ++phases_;
    begin.time = pass(kNsAnOp / 10);
    writer_.write(begin);
    work(begin.phase);
    writer_.write(PhaseEnd{begin.phase, begin.track, pass(kNsAnOp / 10), 0, tokens, 1});
  }
  void phase(PhaseBegin begin, std::uint32_t tokens) {
    phase(std::move(begin), tokens, [](PhaseId) {});
  }

  void evaluate(const Server& by, const SequenceTokens& part) {
    const std::size_t ops = writer_.definitions()[graph_].kernels.size();
    const Ticks each = kNsAnOp * (1 + part.tokens / 4) + phases_ % 97;
    const auto run_graph = [&](PhaseId id) {
      for (const std::uint32_t lane : {0, 1}) {
        const TrackId track = thread({by.pid, by.tid + lane});
        writer_.write(StackSample{track, now_ + each, 2, kNsAnOp});
        writer_.write(GraphRun{track, graph_, id, lane, true, now_, std::vector(ops, each)});
      }
      pass(ops * each);
    };
    phase({.track = thread(by),
           .name = name("evaluate"),
           .context = by.context,
           .detail = PhaseDetail::kKernels,
           .sequences = {part}},
          part.tokens, run_graph);
  }

  void read(std::int32_t pid, std::int64_t tid, const std::string& subject,
            const Quantity& quantity, double value) {
    const Track sensor{.kind = TrackKind::kSensor, .pid = pid, .tid = tid, .name = name(subject)};
    writer_.write(
        Counter{writer_.intern(sensor), name(quantity.name), name(quantity.unit), now_, value});
  }
  void read_sensors(const Server& by) {
    const auto ms = static_cast<double>(now_) / 1e6;
    read(0, 0, "package", quantities::kTemperature, 50 + static_cast<double>(phases_ % 7));
    const std::string process = "process " + std::to_string(by.pid);
    read(by.pid, 0, process, quantities::kResidentMemory, 1e8 + ms);
    read(by.pid, 0, process, quantities::kMinorFaults, ms);
    read(by.pid, 0, process, quantities::kBytesRead, ms);
    for (const std::int64_t tid : {by.tid, by.tid + 1}) {
      const std::string subject = "thread " + std::to_string(tid);
      read(by.pid, tid, subject, quantities::kRunQueueDelay, ms / 100);
      read(by.pid, tid, subject, quantities::kCore, static_cast<double>(tid % 2));
    }
  }

  Writer writer_;
  std::minstd_rand random_;
  GraphId graph_{};
  Ticks now_ = 0;
  PhaseId phases_ = 0;
  std::uint64_t requests_ = 0;
};

// Returns false if there is no such kind.
bool play(std::string_view kind, int count, Script& script) {
  script.load({});
  // Enough for `predict`, whatever follows.
  for (int request = 0; request < 16; ++request) script.serve({});
  for (int each = 1; each <= count; ++each) {
    const std::int32_t id = 100 + 2 * each;
    const auto context = static_cast<ContextId>(each) + 1;
    const std::string text = "name " + std::to_string(each);
    if (kind == "requests") {
      script.serve({});
    } else if (kind == "segments") {
      script.load({.context = context});
      script.serve({.context = context});
      // A context that was idle is used again, so that segments lie among each other.
      script.serve({.context = context / 2});
    } else if (kind == "processes") {
      script.load({id, id, context});
      script.serve({id, id, context});
    } else if (kind == "threads") {
      script.serve({.tid = id});
    } else if (kind == "phases") {
      script.mark_phase(text);
    } else if (kind == "markers") {
      script.mark_range(text);
    } else if (kind == "kernels") {
      script.run_kernel(text);
    } else {
      return false;
    }
  }
  script.end();
  return true;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 4) return 2;
  Script script(open(argv[3], O_WRONLY | O_CREAT | O_TRUNC, 0600));
  return play(argv[1], std::stoi(argv[2]), script) ? 0 : 2;
}

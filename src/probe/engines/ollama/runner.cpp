// Recognises ollama's runner process, and makes a phase of each graph that it runs.
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <ctime>

#include "facts/facts.h"
#include "probe/engines/command_line.h"
#include "probe/engines/ggml/build_facts.h"
#include "probe/engines/ggml/packages.h"
#include "probe/engines/ggml/splits.h"
#include "probe/engines/ollama/batch.h"
#include "probe/engines/ollama/engine.h"
#include "probe/runtime/keep_errno.h"
#include "probe/runtime/late_start.h"
#include "probe/runtime/numbers.h"
#include "probe/runtime/prompt_history.h"
#include "probe/runtime/system.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ollama {
namespace {

// The state is global and not per thread, because Go moves the engine from thread to thread. A
// runner has one model, and evaluates one batch at a time.
struct Runner {
  std::uint64_t started_ns;  // 0 if the probe came later than the process
  std::atomic_flag is_described;
  ggml::GraphContext context;
  ggml::PackageName package;
  std::array<abi::SequenceTokens, 256> parts;
  std::array<PromptFollower, 16> prompts;
  std::size_t prompts_begun;
  std::atomic_flag has_noted_other_graph;
};

enum class Process : std::uint8_t { kNotSeenYet, kRunner, kOther };

constinit Runner runner{};
std::atomic<Process> process = Process::kNotSeenYet;
constinit StaticName shift_name{"context-shift"};

bool is_runner() {
  if (process.load() == Process::kNotSeenYet) {
    const KeepErrno keep_errno;
    const bool found = std::string_view(program_name()).find("ollama") != std::string_view::npos &&
                       CommandLine().after("runner") != nullptr;
    process = found ? Process::kRunner : Process::kOther;
  }
  return process.load() == Process::kRunner;
}

// A model may be loaded ahead of any request, and then the runner idles until the first. Loading
// takes the runner's CPU time, and a while for the server to notice that it is over.
void describe_start_up(Id context) {
  constexpr std::int64_t kNoticingMs = 500;
  timespec used{};
  if (runner.started_ns == 0 || clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) != 0) return;
  const auto age_ms =
      static_cast<std::int64_t>((abi::monotonic_ns() - runner.started_ns) / 1'000'000);
  const std::int64_t used_ms = std::int64_t{used.tv_sec} * 1000 + used.tv_nsec / 1'000'000;
  set_property(context, facts::kStartUpTime, std::min(age_ms, used_ms + kNoticingMs));
}

void describe_runner() {
  const KeepErrno keep_errno;
  const Id context = runner.context.id = new_id();
  describe_start_up(context);
  const CommandLine command;
  // The version is taken from the package. The program holds it only as a Go string, which no
  // symbol points to.
  if (std::array<char, PATH_MAX> program{};
      readlink("/proc/self/exe", program.data(), program.size() - 1) > 0) {
    runner.package = ggml::find_package(program.data(), {ggml::kConda, "ollama-", "conda package"});
  }
  set_property(context, facts::kEngine, "ollama");
  set_property(context, facts::kPackage, runner.package.data());
  set_property(context, facts::kRunner,
               command.after("--ollama-engine") != nullptr ? "Go" : "llama.cpp");
  if (const char* model = command.after("--model"))
    set_property(context, facts::kModelFile, abi::file_name_of(model));
  // Older servers choose the number of sequences themselves, and pass it to the runner as a flag.
  const char* parallel = command.after("--parallel");
  if (parallel == nullptr) parallel = std::getenv("OLLAMA_NUM_PARALLEL");
  set_property(context, facts::kSequences,
               parallel != nullptr && *parallel != '\0' ? read_number<std::uint32_t>(parallel) : 1);
}

// The graph names no sequences, so a prompt that takes several batches is known by its position.
void count_repeats(std::span<const std::int32_t> ids, std::span<abi::SequenceTokens> parts) {
  for (abi::SequenceTokens& part : parts) {
    if (part.tokens > ids.size()) return;
    const std::span own = ids.first(part.tokens);
    ids = ids.subspan(part.tokens);
    if (part.tokens == 1 || part.depth < 0) continue;
    auto* prompt = std::ranges::find_if(
        runner.prompts, [&](const PromptFollower& each) { return each.ends_at(part.depth); });
    if (prompt == runner.prompts.end())
      prompt = &runner.prompts[runner.prompts_begun++ % runner.prompts.size()];
    prompt->begin(runner.context.id, part);
    for (const std::int32_t token : own) prompt->add(token, part);
    if (part.outputs > 0) *prompt = {};
  }
}

void note_other_graph(const ggml::Library& library) {
  if (runner.has_noted_other_graph.test_and_set()) return;
  note_formatted(
      "ollama (%s) ran graphs %s. Each is a phase called graph; their prefill, decode and "
      "tokens were not observed.",
      runner.package[0] != '\0' ? runner.package.data() : "version unknown",
      library.layout_is_known()
          ? "that don't lead from tokens to logits on the CPU, as with a GPU, embeddings "
            "or images"
          : "that lmprof can't read");
}

}  // namespace

void start() {
  runner.started_ns = abi::monotonic_ns();
  ggml::add_graph_reader(read_graph);
}

void forget_runner() {
  runner.started_ns = 0;
  runner.is_described.clear();
  runner.has_noted_other_graph.clear();
  runner.context.threads = 0;
}

std::optional<ggml::GraphPhase> read_graph(const void* function, ggml::Graph* graph) {
  if (!is_runner()) return std::nullopt;
  const bool is_first = !runner.is_described.test_and_set();
  if (is_first) describe_runner();
  const Ticks begin = now();
  const ggml::Library& library = ggml::library_of(function);
  const ggml::Nodes nodes = library.layout_is_known() ? library.nodes(graph) : ggml::Nodes();
  if (const std::optional<Batch> batch = read_batch(library, nodes)) {
    const std::span parts(runner.parts.data(), batch->cut_into(runner.parts).size());
    count_repeats(batch->ids, parts);
    if (is_first) mark_requests_under_way(parts);
    return ggml::begin_graph_phase(phase_names::evaluate, &runner.context, begin, parts);
  }
  if (const std::int32_t amount = read_shift(library, nodes); amount != 0) {
    write_change(runner.context.id, SequenceChange::kShifted, abi::kNotKnown, amount);
    return ggml::begin_graph_phase(shift_name, &runner.context, begin);
  }
  note_other_graph(library);
  return ggml::begin_graph_phase(ggml::graph_name, &runner.context, begin);
}

}  // namespace lmprof::probe::ollama

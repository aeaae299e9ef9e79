// Lists every engine's description, and answers look-ups by asking each engine in turn.
#include "engines/all.h"

#include <algorithm>

// The engines' folders, each of which defines `describe`. `doctor` asks them in this order, so an
// engine comes before one that it runs on.
#define LMPROF_FOR_EACH_ENGINE(DO) \
  DO(llama)                        \
  DO(whisper)                      \
  DO(ollama)                       \
  DO(executorch)                   \
  DO(torch)                        \
  DO(mnn)                          \
  DO(openvino)                     \
  DO(onnxruntime)                  \
  DO(iree)                         \
  DO(onnxstream)                   \
  DO(tvm)                          \
  DO(litert)                       \
  DO(xnnpack)                      \
  DO(ggml)

namespace lmprof::engines {

#define LMPROF_DECLARE_ENGINE(folder) \
  namespace folder {                  \
  Engine describe();                  \
  }
LMPROF_FOR_EACH_ENGINE(LMPROF_DECLARE_ENGINE)

namespace {

template <class Question, class... Arguments>
auto first_answer(Question Ops::*question, const Arguments&... arguments) {
  decltype((Ops().*question)(arguments...)) answer;
  for (const Engine& engine : all()) {
    if (!answer && engine.ops.*question != nullptr) answer = (engine.ops.*question)(arguments...);
  }
  return answer;
}

}  // namespace

const std::vector<Engine>& all() {
#define LMPROF_DESCRIBE_ENGINE(folder) folder::describe(),
  static const std::vector<Engine> kEngines = {LMPROF_FOR_EACH_ENGINE(LMPROF_DESCRIBE_ENGINE)};
  return kEngines;
}

const Engine& named(std::string_view name) {
  static const Engine kUnknown;
  const auto found = std::ranges::find_if(
      all(), [&](const Engine& engine) { return name.starts_with(engine.name); });
  return found != all().end() ? *found : kUnknown;
}

std::optional<Invoked> invoked_by(const Words& command) {
  std::optional<Invoked> first;
  for (const Engine& engine : all()) {
    if (engine.find_invocation == nullptr) continue;
    const std::optional<Invocation> found = engine.find_invocation(command);
    if (found && (!first || found->place < first->invocation.place)) first = {&engine, *found};
  }
  return first;
}

const Engine& controlling_engine(std::string_view name, const Words& command) {
  const std::optional<Invoked> invoked = invoked_by(command);
  return invoked && invoked->engine->starts_other_engines ? *invoked->engine : named(name);
}

bool any_lists(Words Engine::*list, std::string_view flag) {
  return std::ranges::any_of(
      all(), [&](const Engine& engine) { return std::ranges::count(engine.*list, flag) > 0; });
}

std::string names_of_those(bool (*that)(const Engine&), const std::string& conjunction) {
  std::string text;
  auto left = std::ranges::count_if(all(), that);
  for (const Engine& engine : all()) {
    if (!that(engine)) continue;
    --left;
    text += engine.name + (left > 1 ? ", " : left == 1 ? " " + conjunction + " " : "");
  }
  return text;
}

OpTraits traits_of(std::string_view op, std::string_view node) {
  return first_answer(&Ops::traits_of, op, node).value_or(OpTraits());
}

std::optional<OpCost> cost_of(const trace::Kernel& kernel, double positions,
                              const trace::Definitions& defined) {
  return first_answer(&Ops::cost_of, kernel, positions, defined);
}

std::optional<CacheUse> cache_use_of(const trace::Kernel& kernel,
                                     const trace::Definitions& defined) {
  return first_answer(&Ops::cache_use_of, kernel, defined);
}

std::optional<std::string_view> adapter_around(std::string_view node) {
  return first_answer(&Ops::adapter_around, node);
}

}  // namespace lmprof::engines

// Words the report's first lines from the recorded properties of the engine, model and device.
#include "report/sentences/setup.h"

#include <fmt/format.h>

#include "analysis/overview.h"
#include "engines/all.h"
#include "facts/facts.h"
#include "report/wording.h"

namespace lmprof::report {
namespace {

using analysis::ColumnKind;
using analysis::Properties;

class PropertyText {
 public:
  explicit PropertyText(Properties properties) : properties_(std::move(properties)) {}

  // Empty if there is no such property.
  std::string operator()(const std::string& key, std::string_view before = {},
                         std::string_view after = {}) const {
    const auto found = properties_.find(key);
    if (found == properties_.end()) return {};
    return fmt::format("{}{}{}", before, cell_text(found->second, ColumnKind::kText), after);
  }

  std::string count(const std::string& key, std::string_view noun) const {
    const std::int64_t value = number(key);
    return value > 0 ? counted(static_cast<std::uint64_t>(value), noun) : "";
  }

  std::int64_t number(const std::string& key) const {
    return analysis::number_of(properties_, key).value_or(0);
  }

 private:
  Properties properties_;
};

std::string engine_line(const PropertyText& text) {
  std::string version = text(facts::kPackage);
  if (version.empty()) version = join({text(facts::kBuild, "build "), text(facts::kCommit)}, " ");
  // Adds the version of any engine that this one is built on, such as ggml under llama.cpp.
  for (const engines::Engine& engine : engines::all())
    version = join({version, text("engine." + engine.name, engine.name + " ")}, ", ");
  const std::string engine =
      join({text(facts::kEngine), version.empty() ? "" : "(" + version + ")"}, " ");
  const std::string processor = text(facts::kCpu);
  const std::string device = join({processor.empty() ? text(facts::kArchitecture) : processor,
                                   text.count(facts::kUsableCpus, "CPU")},
                                  ", ");
  return join({engine, device}, " on ");
}

std::string model_line(const PropertyText& text) {
  const auto mebibytes = static_cast<double>(text.number(facts::kModelBytes)) / (1 << 20);
  return join({text(facts::kModelFile),
               join({text(facts::kModelDescription), text.count(facts::kLayers, "layer"),
                     mebibytes > 0 ? figure(mebibytes) + " MiB" : "",
                     text(facts::kDraftModel, "drafts by ")},
                    ", ")},
              ": ");
}

std::string cache_types(const PropertyText& text) {
  const std::string keys = text(facts::kKeyCacheType);
  const std::string values = text(facts::kValueCacheType);
  if (!keys.empty() && keys == values) return "KV " + keys;
  return join({text(facts::kKeyCacheType, "K "), text(facts::kValueCacheType, "V ")}, ", ");
}

std::string settings_line(const PropertyText& text) {
  std::string threads = text.count(facts::kThreads, "thread");
  if (!threads.empty() && text.number(facts::kBatchThreads) != text.number(facts::kThreads)) {
    threads += text(facts::kBatchThreads, " (", " for batches)");
  }
  return join({threads, text(facts::kContextSize, "context "), text(facts::kBatchSize, "batch "),
               text(facts::kMicroBatchSize, "micro-batch "),
               text(facts::kFlashAttention, "flash attention "), cache_types(text)},
              ", ");
}

}  // namespace

std::string peak_text(const analysis::Gpu& gpu) {
  return fmt::format("gives up to {:.1f} GB/s, as {}", gpu.peaks->memory_gb_per_second,
                     gpu.states_its_peak ? "its driver states" : "lmprof measured");
}

std::vector<std::string> setup_lines(const analysis::Summary& summary) {
  const PropertyText text(analysis::shared_properties(summary));
  std::vector lines = {engine_line(text), model_line(text), settings_line(text)};
  std::erase(lines, "");
  for (const analysis::Gpu& gpu : summary.gpus) {
    const std::string clock = gpu.clock_error_ms ? "on the host's clock to within " +
                                                       figure(*gpu.clock_error_ms * 1000) + " us"
                                                 : "put on the host's clock by its driver";
    lines.push_back("GPU: " + printable(gpu.name) + ", " + clock);
    if (gpu.peaks) lines.push_back("Its memory " + peak_text(gpu));
  }
  std::vector<std::string> runs;
  runs.reserve(summary.totals.placement.size());
  for (const auto& [first, last, devices] : summary.totals.placement) {
    runs.push_back((first == last ? std::to_string(first) : fmt::format("{}-{}", first, last)) +
                   " on " + printable(join(devices, " and ")));
  }
  if (!runs.empty() && !summary.has_several_segments())
    lines.push_back("Layers: " + join(runs, "; "));
  return lines;
}

}  // namespace lmprof::report

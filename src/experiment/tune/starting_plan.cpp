// Turns a trace's findings into tuning parameters, and writes them as a TOML plan with comments.
#include "experiment/tune/starting_plan.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <utility>

#include "analysis/settings.h"
#include "engines/all.h"
#include "experiment/harness/command.h"
#include "experiment/harness/metrics.h"
#include "experiment/tune/placeholders.h"
#include "experiment/tune/remembered_paths.h"
#include "facts/facts.h"
#include "report/text_table.h"
#include "report/wording.h"
#include "trace/masks.h"

namespace lmprof::tune {
namespace {

using Words = std::vector<std::string>;

// A JSON string is also a valid TOML string.
std::string quoted(const std::string& text) {
  return report::Json(with_bytes_escaped(text)).dump();
}

std::string list_of(const Words& words) {
  Words items;
  for (const std::string& word : words) items.push_back(quoted(word));
  return "[" + report::join(items, ", ") + "]";
}

std::string comment(const std::string& text) {
  std::string lines = "# ";
  for (const char character : report::wrap(report::printable(text), 96))
    lines += character == '\n' ? "\n#" : std::string(1, character);
  return lines + '\n';
}

// Replaces a word that the trace masked with a blank that says what to fill in.
std::string with_named_blank(const std::string& word, const std::string& before) {
  const std::size_t equals = word.starts_with('-') ? word.find('=') : std::string::npos;
  const std::string value = word.substr(equals + 1);
  const std::string flag = equals != std::string::npos ? word.substr(0, equals) : before;
  const std::string use = flag.starts_with('-') ? " for " + flag : "";
  std::error_code error;
  std::string name;
  if (value == trace::kMasked) name = "the value" + use;
  if (value == trace::kMaskedPath) name = "the path" + use;
  if (trace::is_model_or_script(value) && value.find('/') == std::string::npos &&
      !std::filesystem::exists(value, error))
    name = "the path of " + value;
  return name.empty() ? word : word.substr(0, equals + 1) + kBlank + name + ">";
}

class Draft {
 public:
  explicit Draft(const analysis::Summary& summary)
      : command_{command_with_paths(summary.recording)}, properties_(summary.recording.properties) {
    if (const analysis::Segment* main = harness::main_segment(summary))
      properties_.insert(main->properties.begin(), main->properties.end());
    if (const auto invoked = engines::invoked_by(command_.words)) engine_ = invoked->engine;
    for (std::size_t place = 1; place < command_.words.size(); ++place) {
      const std::string& before = command_.words[place - 1];
      if (command_.words[place] == trace::kMasked &&
          std::ranges::count(engine_->prompt_flags, before) > 0)
        command_.words[place] = "Explain, step by step, why the sky is blue.";
      command_.words[place] = with_named_blank(command_.words[place], before);
    }
  }

  void follow(const analysis::Finding& finding) {
    using enum engines::Change;
    const engines::Change change = finding.remedy.change;
    const std::size_t known = names_.size();
    why_ = comment(finding.id + ": " + finding.title);
    if (change == kFewerThreads || change == kMoreThreads || change == kLeaveACore ||
        change == kBigCoresOnly || change == kLessPower)
      vary_threads();
    if (change == kOtherAllocator)
      vary_variable("allocator", "LD_PRELOAD", {"", "libjemalloc.so.2"});
    vary_flags_for(change);
    if (names_.size() == known) remarks_ += comment(finding.id + ": " + finding.advice);
  }

  std::string text() {
    why_ = "# Worth trying on any device\n";
    vary_threads();
    vary_flags_for(engines::Change::kAnyDevice);
    if (names_.empty()) leave_threads_to_user();
    return fmt::format(
        "# A starting plan for `lmprof tune`. Each parameter's first value is the baseline's.\n"
        "# Traces keep no prompts or other private words: put in your own prompt, and fill in any "
        "blank.\n"
        "command = {}\nobjective = \"decode\"\n\n[parameters]\n{}{}{}",
        list_of(command_.words), parameters_,
        environment_.empty() ? "" : "\n[environment]\n" + environment_,
        remarks_.empty() ? "" : "\n# Findings that this plan does not try:\n" + remarks_);
  }

 private:
  std::string property(const std::string& key, const std::string& otherwise) const {
    const auto found = properties_.find(key);
    return found != properties_.end()
               ? report::cell_text(found->second, analysis::ColumnKind::kText)
               : otherwise;
  }

  bool add_parameter(const std::string& name, const std::string& current, Words values) {
    if (!names_.insert(name).second) return false;
    std::erase(values, current);
    values.insert(values.begin(), current);
    parameters_ += fmt::format("{}{} = {}\n", std::exchange(why_, {}), name, list_of(values));
    return true;
  }

  void vary_flag(const engines::Parameter& parameter) {
    const auto& [name, flags, in_effect, values] = parameter;
    if (!add_parameter(name, command_.value_of(flags).value_or(in_effect), values)) return;
    Words& words = command_.words;
    for (const std::string& flag : flags) {
      std::erase_if(words, [&](const std::string& word) { return word.starts_with(flag + "="); });
      for (auto found = words.begin();
           (found = std::find(found, words.end(), flag)) != words.end();)
        found = words.erase(found, found + std::min<std::ptrdiff_t>(2, words.end() - found));
    }
    words.insert(words.end(), {flags.front(), "{" + name + "}"});
  }

  void vary_variable(const std::string& name, const std::string& variable, const Words& values) {
    if (add_parameter(name, property("environment." + variable, ""), values))
      environment_ += fmt::format("{} = \"{{{}}}\"\n", variable, name);
  }

  Words thread_counts() const {
    const std::int64_t cpus = std::clamp<std::int64_t>(
        analysis::number_of(properties_, facts::kUsableCpus).value_or(4), 1, 1 << 16);
    std::set<std::int64_t> counts = {cpus, std::max<std::int64_t>(cpus - 1, 1), (3 * cpus + 3) / 4,
                                     (cpus + 1) / 2, (cpus + 3) / 4};
    Words values;
    for (const std::int64_t count : counts) values.push_back(std::to_string(count));
    return values;
  }

  void vary_threads() {
    const Words values = thread_counts();
    const engines::Engine& recorded = engines::named(property(facts::kEngine, ""));
    if (!engine_->thread_flags.empty()) {
      vary_flag(
          {"threads", engine_->thread_flags, property(facts::kThreads, values.back()), values});
    } else if (recorded.name.empty() || recorded.obeys_omp_num_threads) {
      vary_variable("threads", "OMP_NUM_THREADS", values);
    }
  }

  // The program gives the engine its settings in code, where no flag or variable reaches.
  void leave_threads_to_user() {
    const Words values = thread_counts();
    why_ = comment(
        "This engine takes its threads from your program. Have that read them from an argument, "
        "and put \"{threads}\" there.");
    add_parameter("threads", property(facts::kThreads, values.back()), values);
    command_.words.push_back(std::string(kBlank) + "the argument for the threads>");
  }

  void vary_flags_for(engines::Change change) {
    if (engine_->parameters_for == nullptr) return;
    for (const engines::Parameter& parameter :
         engine_->parameters_for(change, analysis::setup_of(command_.words, properties_)))
      vary_flag(parameter);
  }

  harness::Command command_;
  analysis::Properties properties_;
  // Only the engine's own programs are known to take its flags.
  const engines::Engine* engine_ = &engines::named("");
  std::set<std::string> names_;
  std::string why_;
  std::string parameters_;
  std::string environment_;
  std::string remarks_;
};

}  // namespace

std::string starting_plan(const analysis::Summary& summary) {
  if (summary.recording.command.empty())
    throw std::runtime_error(
        "the trace does not say which command it is of. Give one that `lmprof record` made.");
  Draft draft(summary);
  std::set<std::string> seen;
  for (const analysis::Finding& finding : summary.findings) {
    if (seen.insert(finding.id).second) draft.follow(finding);
  }
  return draft.text();
}

}  // namespace lmprof::tune

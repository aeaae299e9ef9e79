// Reads a tuning plan from TOML, and reports its mistakes by line before anything runs.
#include <fmt/format.h>
#include <toml++/toml.h>

#include <regex>
#include <set>
#include <sstream>
#include <utility>

#include "experiment/tune/plan.h"
#include "experiment/tune/spelling.h"
#include "import/text_file.h"
#include "report/wording.h"

namespace lmprof::tune {
namespace {

using Names = std::vector<std::string>;

Names top_keys() {
  return {"command",   "objective", "parameters", "baseline",   "environment",
          "workloads", "build",     "quality",    "per_layer",  "repeats",
          "timeout",   "start",     "cool_to",    "max_memory", "engines"};
}

bool has(const Names& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

struct Mistake {
  std::size_t line;
  std::string text;
};

[[noreturn]] void refuse(const toml::node& node, std::string text) {
  throw Mistake{node.source().begin.line, std::move(text)};
}

// A table's entries, in the file's order.
std::vector<std::pair<std::string, const toml::node*>> entries_of(const toml::node& node,
                                                                  const std::string& name) {
  if (!node.is_table())
    refuse(node, fmt::format("`{0}` must be a section: start it with [{0}]", name));
  std::vector<std::pair<std::string, const toml::node*>> entries;
  for (const auto& [key, value] : *node.as_table()) entries.emplace_back(key.str(), &value);
  std::sort(entries.begin(), entries.end(), [](const auto& left, const auto& right) {
    return left.second->source().begin < right.second->source().begin;
  });
  return entries;
}

std::string hint_if_misplaced(const std::string& key) {
  return has(top_keys(), key) ? ". If it is the plan's own, move it above the first [section]" : "";
}

class Section {
 public:
  Section(const toml::node& node, std::string name, const Names& keys)
      : node_(&node), name_(std::move(name)) {
    for (const auto& [key, value] : entries_of(node, name_)) {
      if (has(keys, key)) continue;
      refuse(*value, fmt::format("`{}` is no key of {}. {}{}", key, title(), nearest_to(key, keys),
                                 hint_if_misplaced(key)));
    }
  }

  const toml::node* find(const std::string& key) const { return node_->as_table()->get(key); }
  const toml::node& need(const std::string& key) const {
    if (find(key) == nullptr) refuse(*node_, fmt::format("{} has no `{}`. Add it", title(), key));
    return *find(key);
  }

 private:
  std::string title() const { return name_.empty() ? "the plan" : "[" + name_ + "]"; }

  const toml::node* node_;
  std::string name_;
};

std::string word_of(const toml::node& node) {
  if (node.is_string()) return node.value_or(std::string());
  if (node.is_integer()) return std::to_string(node.value_or(std::int64_t{0}));
  if (node.is_floating_point()) return fmt::format("{}", node.value_or(0.0));
  if (node.is_boolean()) return node.value_or(false) ? "true" : "false";
  refuse(node, "this must be a text in quotes, a number, true or false");
}

std::string one_of(const toml::node& node, const std::string& what, const Names& valid) {
  std::string word = word_of(node);
  if (!has(valid, word))
    refuse(node, fmt::format("`{}` is no {}. {}", word, what, nearest_to(word, valid)));
  return word;
}

// Parses a positive number with an optional unit, and multiplies it by that unit's factor.
double amount_of(const toml::node& node, const std::map<std::string, double>& units,
                 const char* example) {
  const std::string text = word_of(node);
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const std::string unit = import::lowered(import::trimmed(end));
  if (!(number > 0) || !std::isfinite(number) || (!unit.empty() && !units.contains(unit)))
    refuse(node,
           fmt::format("`{}` won't do here. Give an amount above zero, such as {}", text, example));
  return number * (unit.empty() ? 1 : units.at(unit));
}

double seconds_of(const toml::node& node) {
  return amount_of(node, {{"ms", 0.001}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}},
                   R"("90s" or "10m")");
}

Choice choice_of(const toml::node& node) {
  const auto json_of = [](const toml::node& one) {
    const report::Json parsed = report::Json::parse(word_of(one), nullptr, false);
    return one.is_string() || parsed.is_discarded() ? report::Json(word_of(one)) : parsed;
  };
  if (!node.is_array()) return {{word_of(node)}, json_of(node).dump()};
  Choice choice;
  report::Json list = report::Json::array();
  for (const toml::node& item : *node.as_array()) {
    choice.words.push_back(word_of(item));
    list.push_back(json_of(item));
  }
  choice.json = list.dump();
  return choice;
}

class PlanReader {
 public:
  Plan read(const toml::table& root) {
    const Section top(root, "", top_keys());
    const toml::node* engines = top.find("engines");
    if (engines != nullptr) declare_engines(*engines, top.find("command"));
    if (engines == nullptr || top.find("parameters") != nullptr)
      read_parameters(top.need("parameters"));
    Names run_names = parameter_names();
    if (top.find("build") != nullptr) run_names.emplace_back(kBuildFolder);
    if (const toml::node* node = top.find("per_layer")) {
      read_per_layer(*node, engines != nullptr);
      run_names.emplace_back(kPerLayer);
    }
    if (const toml::node* node = top.find("build")) read_build(*node, run_names);
    if (const toml::node* node = top.find("quality")) read_quality(*node, run_names);
    if (const toml::node* node = top.find("environment")) read_environment(*node, run_names);
    if (const toml::node* node = top.find("baseline")) read_baseline(*node);
    read_workloads(top.find("workloads"), run_names);
    if (engines != nullptr) {
      read_engines(*engines, run_names);
    } else {
      plan_.programs = {{words_of(top.need("command"), run_names)}};
    }
    if (top.find("parameters") != nullptr) limit_variants(top.need("parameters"));
    read_method(top);
    for (const auto& [name, node] : to_be_used_) {
      if (!used_.contains(name))
        refuse(
            *node,
            fmt::format("`{0}` is never used. Put {{{0}}} in a command or in [environment]", name));
    }
    std::ostringstream meaning;
    meaning << root << report::join(parameter_names(), " ");
    // The order of the engines numbers the variants, and `root` is printed sorted.
    if (engines != nullptr) {
      for (const Choice& engine : plan_.parameters.front().choices) meaning << engine.json;
    }
    plan_.identity = meaning.str();
    return std::move(plan_);
  }

 private:
  Names parameter_names() const {
    Names names;
    for (const Parameter& parameter : plan_.parameters) names.push_back(parameter.name);
    return names;
  }

  std::string text_of(const toml::node& node, const Names& known) {
    std::string text = word_of(node);
    if (const std::size_t blank = text.find(kBlank); blank != std::string::npos)
      refuse(node, text.substr(blank) +
                       " stands for a word that the trace did not keep. Put the real one here");
    if (text == "***" || text.ends_with("=***"))
      refuse(node, "*** stands for a word that the trace did not keep. Put the real one here");
    for (const std::string& name : placeholders_in(text)) {
      if (!has(known, name)) {
        refuse(node,
               fmt::format("{{{0}}} has no value here. {1}. For the text itself, write {{{{{0}}}}}",
                           name, nearest_to(name, known)));
      }
      used_.insert(name);
    }
    return text;
  }

  Names words_of(const toml::node& node, const Names& known) {
    if (!node.is_array() || node.as_array()->empty())
      refuse(
          node,
          R"(this must be a list with one text for each word, as in ["program", "-t", "{threads}"])");
    Names words;
    for (const toml::node& item : *node.as_array()) words.push_back(text_of(item, known));
    return words;
  }

  void declare(const std::string& name, const toml::node& node) {
    if (placeholders_in("{" + name + "}") != Names{name} || name == kBuildFolder ||
        name == kPerLayer || has(parameter_names(), name))
      refuse(node,
             fmt::format(
                 "`{}` is taken, or is not made of letters, digits, _ and -. Choose another name",
                 name));
    to_be_used_.emplace_back(name, &node);
  }

  void read_parameters(const toml::node& section) {
    for (const auto& [name, node] : entries_of(section, "parameters")) {
      if (!node->is_array() || node->as_array()->empty())
        refuse(*node, fmt::format("`{0}` must be a list of values, as in {0} = [1, 2]{1}", name,
                                  hint_if_misplaced(name)));
      declare(name, *node);
      Parameter& parameter = plan_.parameters.emplace_back(Parameter{name});
      std::set<Names> seen;
      for (const toml::node& item : *node->as_array()) {
        if (!seen.insert(parameter.choices.emplace_back(choice_of(item)).words).second)
          refuse(item, fmt::format("`{}` lists {} twice. Take one out", name,
                                   parameter.choices.back().text()));
      }
    }
    if (plan_.parameters.empty())
      refuse(section, "[parameters] is empty. Add one, as in threads = [1, 2, 4]");
  }

  void limit_variants(const toml::node& section) const {
    constexpr double kMaxVariants = 5000;
    double variants = 0;
    for (const Program& program : plan_.programs) {
      double own = 1;
      for (std::size_t place = plan_.programs.size() > 1 ? 1 : 0; place < plan_.parameters.size();
           ++place) {
        const Parameter& parameter = plan_.parameters[place];
        if (program.idle_parameters.contains(place)) continue;
        own *= static_cast<double>(parameter.choices.size());
        if (variants + own <= kMaxVariants) continue;
        refuse(*section.as_table()->get(parameter.name),
               fmt::format("this makes more than {} variants, and each is run once at least. "
                           "Tune fewer parameters at a time",
                           kMaxVariants));
      }
      variants += own;
    }
  }

  void declare_engines(const toml::node& section, const toml::node* command) {
    if (command != nullptr)
      refuse(*command, "[engines] has the commands. Move this one there, under its engine's name");
    Parameter& parameter = plan_.parameters.emplace_back(Parameter{kEngineParameter});
    for (const auto& [name, node] : entries_of(section, "engines")) {
      if (node->is_table()) {
        refuse(*node, R"(give each engine one line, and a name with a dot in quotes, as in )"
                      R"("mine-1.2" = ["program", "model"])");
      }
      if (name.empty() || has(top_keys(), name))
        refuse(*node,
               fmt::format("`{}` is no name for an engine{}", name, hint_if_misplaced(name)));
      parameter.choices.push_back({{name}, report::Json(name).dump()});
    }
    if (parameter.choices.empty())
      refuse(section, R"([engines] is empty. Add one, as in mine = ["program", "model"])");
  }

  // Call it last: a parameter that the other sections use applies to every engine.
  void read_engines(const toml::node& section, const Names& known) {
    std::set<std::string> shared = used_;
    if (plan_.per_layer) shared.insert(plan_.parameters[plan_.per_layer->parameter].name);
    std::set<std::string> used_by_any = used_;
    for (const auto& [name, node] : entries_of(section, "engines")) {
      used_ = shared;
      Program& program = plan_.programs.emplace_back(Program{words_of(*node, known)});
      for (std::size_t place = 1; place < plan_.parameters.size(); ++place) {
        if (!used_.contains(plan_.parameters[place].name)) program.idle_parameters.insert(place);
      }
      used_by_any.merge(used_);
    }
    used_ = used_by_any;
  }

  void read_baseline(const toml::node& node) {
    const Section section(node, "baseline", parameter_names());
    for (Parameter& parameter : plan_.parameters) {
      const toml::node* given = section.find(parameter.name);
      if (given == nullptr) continue;
      const Choice wanted = choice_of(*given);
      const auto found =
          std::find_if(parameter.choices.begin(), parameter.choices.end(),
                       [&](const Choice& choice) { return choice.words == wanted.words; });
      if (found == parameter.choices.end())
        refuse(*given, fmt::format("{} is not among the values of `{}`. Add it there",
                                   wanted.text(), parameter.name));
      parameter.baseline = found - parameter.choices.begin();
    }
  }

  void read_environment(const toml::node& section, const Names& known) {
    for (const auto& [name, node] : entries_of(section, "environment")) {
      if (has(top_keys(), name) || !std::regex_match(name, std::regex("[A-Za-z_][A-Za-z_0-9]*")))
        refuse(*node,
               fmt::format("`{}` is no name for a variable{}", name, hint_if_misplaced(name)));
      plan_.environment[name] = text_of(*node, known);
    }
  }

  void read_workloads(const toml::node* list, Names& run_names) {
    if (list == nullptr) return plan_.workloads.resize(1);
    if (!list->is_array_of_tables()) refuse(*list, "start each workload with [[workloads]]");
    Names keys = {"weight"};
    for (const auto& [name, node] : entries_of(list->as_array()->front(), "workloads")) {
      if (name == "weight") continue;
      declare(name, *node);
      keys.push_back(name);
      run_names.push_back(name);
    }
    for (const toml::node& node : *list->as_array()) {
      const Section section(node, "[workloads]", keys);
      Workload& workload = plan_.workloads.emplace_back();
      if (const toml::node* weight = section.find("weight"))
        workload.weight = amount_of(*weight, {}, "2");
      for (auto key = keys.begin() + 1; key != keys.end(); ++key)
        workload.values[*key] = choice_of(section.need(*key)).words;
    }
    std::stable_sort(
        plan_.workloads.begin(), plan_.workloads.end(),
        [](const Workload& left, const Workload& right) { return left.weight > right.weight; });
  }

  void read_build(const toml::node& node, const Names& known) {
    const Section section(node, "build", {"command", "inputs", "timeout"});
    BuildStep& build = plan_.build.emplace(BuildStep{words_of(section.need("command"), known)});
    if (!used_.contains(kBuildFolder)) {
      refuse(section.need("command"),
             "the build must write into {build}, which is each variant's own folder. Use it here");
    }
    if (const toml::node* inputs = section.find("inputs"))
      build.inputs = words_of(*inputs, parameter_names());
    if (const toml::node* timeout = section.find("timeout")) build.timeout_s = seconds_of(*timeout);
  }

  void read_quality(const toml::node& node, const Names& known) {
    const Section section(node, "quality",
                          {"command", "pattern", "better", "floor", "timeout", "name"});
    QualityStep& quality =
        plan_.quality.emplace(QualityStep{words_of(section.need("command"), known)});
    if (section.find("pattern") == nullptr && section.find("better") == nullptr &&
        report::join(quality.command, " ").find("perplexity") != std::string::npos) {
      quality.pattern = R"(Final estimate: PPL = (\S+))";
      quality.name = "Perplexity";
    } else {
      quality.pattern = pattern_of(section.need("pattern"));
      quality.is_higher_better =
          one_of(section.need("better"), "direction", {"lower", "higher"}) == "higher";
    }
    if (const toml::node* name = section.find("name")) quality.name = word_of(*name);
    if (const toml::node* floor = section.find("floor")) {
      // A plain number may have any sign, as a log-likelihood does.
      quality.floor = floor->is_number()
                          ? *floor->value<double>()
                          : amount_of(*floor, {{"%", 1}},
                                      R"(12.5, or "5%" for that much worse than the baseline)");
      if (!std::isfinite(*quality.floor)) refuse(*floor, "`floor` must be a finite number");
      quality.is_floor_relative = word_of(*floor).find('%') != std::string::npos;
    }
    if (const toml::node* timeout = section.find("timeout"))
      quality.timeout_s = seconds_of(*timeout);
  }

  static std::string pattern_of(const toml::node& node) {
    try {
      if (std::regex(word_of(node)).mark_count() > 0) return word_of(node);
    } catch (const std::regex_error& error) {
      refuse(node, fmt::format("the pattern is no regular expression: {}", error.what()));
    }
    refuse(node, "the pattern needs brackets around the number, as in 'score: ([0-9.]+)'");
  }

  void read_per_layer(const toml::node& node, bool has_engines) {
    const Section section(node, "per_layer", {"parameter", "arguments"});
    const Names names = parameter_names();
    const std::string name = one_of(section.need("parameter"), "parameter", names);
    if (has_engines && name == kEngineParameter)
      refuse(section.need("parameter"), "all layers run on one engine. Name another parameter");
    plan_.per_layer = {
        static_cast<std::size_t>(std::find(names.begin(), names.end(), name) - names.begin()),
        words_of(section.need("arguments"), {"layer", "value"})};
    if (used_.erase("layer") + used_.erase("value") != 2)
      refuse(section.need("arguments"), "the arguments need both {layer} and {value}");
    to_be_used_.emplace_back(kPerLayer, &node);
  }

  void read_method(const Section& top) {
    Names objectives;
    for (const harness::Metric& metric : harness::metrics()) objectives.push_back(metric.name);
    const toml::node* objective = top.find("objective");
    plan_.objective = harness::find_metric(
        objective != nullptr ? one_of(*objective, "objective", objectives) : "decode");
    if (const toml::node* node = top.find("repeats")) {
      const std::int64_t repeats = node->value_or(std::int64_t{0});
      if (repeats < 1 || repeats > 1000)
        refuse(*node, "`repeats` must be a whole number from 1 to 1000, without quotes");
      plan_.repeats = repeats;
    }
    if (const toml::node* node = top.find("timeout"))
      plan_.conditions.timeout_s = seconds_of(*node);
    if (const toml::node* node = top.find("start"))
      plan_.conditions.start = one_of(*node, "start", {"warm", "cold"});
    if (const toml::node* node = top.find("cool_to"))
      plan_.conditions.cool_to_c = amount_of(*node, {{"c", 1}}, "45");
    if (const toml::node* node = top.find("max_memory")) {
      plan_.max_memory_bytes =
          amount_of(*node, {{"mb", 1e6}, {"gb", 1e9}, {"mib", 1 << 20}, {"gib", 1 << 30}},
                    R"("800MiB" or "2GB")");
      if (plan_.max_memory_bytes < 1e5)
        refuse(*node, R"(`max_memory` needs a unit, as in "800MiB" or "2GB")");
    }
  }

  Plan plan_;
  std::set<std::string> used_;
  std::vector<std::pair<std::string, const toml::node*>> to_be_used_;
};

}  // namespace

Plan read_plan(const std::filesystem::path& path) {
  const auto error_at = [&](std::size_t line, std::string_view text) {
    return std::runtime_error(
        fmt::format("{}, line {}: {}.", path.string(), std::max<std::size_t>(line, 1), text));
  };
  try {
    Plan plan = PlanReader().read(toml::parse(import::read_text_file(path)));
    plan.name = path.stem();
    return plan;
  } catch (const Mistake& mistake) {
    throw error_at(mistake.line, mistake.text);
  } catch (const toml::parse_error& error) {
    throw error_at(error.source().begin.line,
                   fmt::format("not valid TOML. {}", error.description()));
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(path.string() + ": " + error.what());
  }
}

}  // namespace lmprof::tune

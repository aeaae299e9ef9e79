// Expands a tuning plan into its variants, and gives each its placeholder values, command and
// label.
#include "experiment/tune/plan.h"

#include <fmt/format.h>

#include "report/wording.h"

namespace lmprof::tune {

std::string Choice::text() const {
  const std::string joined = report::join(words, " ");
  return joined.empty() ? "none" : joined;
}

const Program& Plan::program_of(const Setting& setting) const {
  return programs.at(programs.size() > 1 ? setting.choices.front() : 0);
}

bool Plan::uses(const Setting& setting, std::size_t parameter) const {
  return setting.choices.empty() || !program_of(setting).idle_parameters.contains(parameter);
}

std::vector<Setting> Plan::settings() const {
  std::vector<Setting> all(1);
  Setting baseline;
  for (const Parameter& parameter : parameters) {
    baseline.choices.push_back(parameter.baseline);
    std::vector<Setting> longer;
    for (const Setting& setting : all) {
      for (std::size_t choice = 0; choice < parameter.choices.size(); ++choice) {
        if (choice == parameter.baseline || uses(setting, setting.choices.size()))
          longer.emplace_back(setting).choices.push_back(choice);
      }
    }
    all = std::move(longer);
  }
  const auto place = std::find(all.begin(), all.end(), baseline);
  std::rotate(all.begin(), place, place + 1);
  return all;
}

Values Plan::values_of(const Setting& setting) const {
  Values values;
  for (std::size_t place = 0; place < parameters.size(); ++place)
    values[parameters[place].name] = parameters[place].choices[setting.choices[place]].words;
  if (!per_layer) return values;
  std::vector<std::string>& arguments = values[kPerLayer];
  for (const auto& [layer, choice] : setting.layers) {
    const Values one = {{"layer", {std::to_string(layer)}},
                        {"value", parameters[per_layer->parameter].choices[choice].words}};
    for (std::string& word : fill_command(per_layer->arguments, one))
      arguments.push_back(std::move(word));
  }
  return values;
}

harness::Command Plan::command_of(const std::vector<std::string>& words,
                                  const Values& values) const {
  harness::Command filled{fill_command(words, values)};
  for (const auto& [variable, text] : environment) {
    if (std::string value = fill_text(text, values); !value.empty())
      filled.environment[variable] = std::move(value);
  }
  return filled;
}

std::string Plan::label_of(const Setting& setting) const {
  std::vector<std::string> parts;
  for (std::size_t place = 0; place < parameters.size(); ++place) {
    const Parameter& parameter = parameters[place];
    if (uses(setting, place))
      parts.push_back(parameter.name + "=" + parameter.choices[setting.choices[place]].text());
  }
  if (!setting.layers.empty())
    parts.push_back("with another choice in " + report::counted(setting.layers.size(), "layer"));
  return report::join(parts, " ");
}

}  // namespace lmprof::tune

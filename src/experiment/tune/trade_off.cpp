// Reads a variant's quality from a log, checks it against the floor, and scores it against speed.
#include "experiment/tune/trade_off.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <regex>

namespace lmprof::tune {

std::optional<Quality> quality_in(const std::filesystem::path& log, const QualityStep& step) {
  constexpr std::size_t kLongestLine = 2000;  // std::regex recurses for each character
  const std::regex pattern(step.pattern);
  const std::regex error_pattern(R"(^ *(?:\+/-|±) *(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?))");
  std::optional<Quality> quality;
  std::ifstream lines(log, std::ios::binary);
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, line.size() - std::min(line.size(), kLongestLine));
    for (std::sregex_iterator match(line.begin(), line.end(), pattern), end; match != end;
         ++match) {
      const std::string text = (*match)[1];
      char* rest = nullptr;
      const double number = std::strtod(text.c_str(), &rest);
      // Reject a partly parsed number: "1,050.5" must not be read as 1.
      const bool is_whole = rest != text.c_str() && std::strpbrk(rest, "0123456789") == nullptr;
      quality = is_whole && std::isfinite(number) ? std::optional(Quality{number}) : std::nullopt;
      if (std::smatch error;
          quality && std::regex_search((*match)[1].second, line.cend(), error, error_pattern))
        quality->error = std::strtod(error.str(1).c_str(), nullptr);
    }
  }
  return quality;
}

std::string why_below_floor(double quality, const Variant& baseline, const QualityStep& step) {
  if (!step.floor) return {};
  double floor = *step.floor;
  if (step.is_floor_relative) {
    if (!baseline.quality) {
      throw std::runtime_error(fmt::format(
          "the quality floor is relative to the baseline, but {}. Mend that, or name another in "
          "[baseline]. {}",
          baseline.reason, baseline.log ? baseline.log->log_text() : ""));
    }
    floor = *baseline.quality +
            std::abs(*baseline.quality) * floor / (step.is_higher_better ? -100 : 100);
  }
  if (step.is_higher_better ? quality >= floor : quality <= floor) return {};
  return fmt::format("its quality, {:.5g}, is worse than the floor of {:.5g}", quality, floor);
}

void weigh_quality(Variants& variants, const QualityStep& step) {
  const auto is_measured = [](const Variant& variant) {
    return !variant.has_failed() && variant.quality && variant.cost;
  };
  const auto loss = [&](const Variant& variant) {
    return variant.quality.value_or(0) * (step.is_higher_better ? -1 : 1);
  };
  const Variant& baseline = variants.front();
  for (Variant& variant : variants) {
    if (!is_measured(variant)) continue;
    variant.is_on_front = std::none_of(variants.begin(), variants.end(), [&](const Variant& other) {
      return is_measured(other) && loss(other) <= loss(variant) && other.cost <= variant.cost &&
             (loss(other) < loss(variant) || other.cost < variant.cost);
    });
    if (!is_measured(baseline) || *baseline.quality <= 0 || *variant.quality <= 0) continue;
    const double quality =
        std::pow(*variant.quality / *baseline.quality, step.is_higher_better ? 1 : -1);
    const double speed = *baseline.cost / *variant.cost;
    variant.score = 2 * quality * speed / (quality + speed);
  }
}

}  // namespace lmprof::tune

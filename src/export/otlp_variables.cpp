// Reads OpenTelemetry's environment variables, whose lists have the form of W3C Baggage.
#include <charconv>
#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "export/otlp.h"

namespace lmprof::exporters {
namespace {

// No value if an escape is broken.
std::optional<std::string> trimmed_and_unescaped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  std::string plain;
  for (; !text.empty(); text.remove_prefix(text.front() == '%' ? 3 : 1)) {
    auto byte = static_cast<unsigned char>(text.front());
    if (byte == '%' &&
        (text.size() < 3 || std::from_chars(&text[1], &text[2] + 1, byte, 16).ptr != &text[2] + 1))
      return std::nullopt;
    plain += static_cast<char>(byte);
  }
  return plain;
}

}  // namespace

std::map<std::string, std::string> pairs_in_variable(const std::string& variable) {
  const char* text = std::getenv(variable.c_str());
  std::istringstream list(text != nullptr ? text : "");
  std::map<std::string, std::string> pairs;
  for (std::string item; std::getline(list, item, ',');) {
    if (item.find_first_not_of(" \t") == std::string::npos) continue;
    const std::size_t sign = item.find('=');
    const std::optional<std::string> key = trimmed_and_unescaped(item.substr(0, sign));
    const std::optional<std::string> value = trimmed_and_unescaped(item.substr(sign + 1));
    if (sign == std::string::npos || !key || key->empty() || !value) {
      throw std::runtime_error(variable +
                               " can't be read. Write it as name=value,name=value, with %2C for a "
                               "comma and %25 for a percent sign.");
    }
    pairs[*key] = *value;
  }
  return pairs;
}

std::map<std::string, std::string> resource_from_variables() {
  std::map<std::string, std::string> attributes = pairs_in_variable("OTEL_RESOURCE_ATTRIBUTES");
  if (const char* name = std::getenv("OTEL_SERVICE_NAME"); name != nullptr && *name != '\0')
    attributes["service.name"] = name;
  return attributes;
}

}  // namespace lmprof::exporters

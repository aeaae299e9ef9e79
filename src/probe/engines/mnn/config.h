// Looks up settings in the JSON that an Llm gives as its configuration.
#pragma once

#include <cstdint>
#include <string_view>

namespace lmprof::probe::mnn {

// Only the outermost object's keys count: those of an encoder's settings have the same names.
class Config {
 public:
  explicit Config(std::string_view json) : json_(json) {}

  // A string, a number or a truth value. The JSON also holds the system prompt and paths, so
  // anything but a short word counts as missing.
  std::string_view word(std::string_view key, std::string_view usual = {}) const;
  std::int64_t number(std::string_view key, std::int64_t usual = 0) const;

 private:
  std::string_view after(std::string_view key) const;

  std::string_view json_;
};

}  // namespace lmprof::probe::mnn

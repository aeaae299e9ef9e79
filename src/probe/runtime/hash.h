// Fast hashes for the probe's own tables, and for the identities of graphs and ops. They are not
// cryptographic.
#pragma once

#include <cstdint>
#include <string_view>

namespace lmprof::probe {

constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ (hash >> 29);
}

constexpr std::uint64_t hash_text(std::string_view text) {
  std::uint64_t hash = text.size();
  for (const char character : text) hash = hash * 131 + static_cast<unsigned char>(character);
  return mix(0, hash);
}

}  // namespace lmprof::probe

// Appends texts to the session's name table, and finds them again through a lock-free hash index.
#include "probe/runtime/names.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "probe/runtime/hash.h"

namespace lmprof::probe {
namespace {

// A hash index of the names that this process has stored. Its ids stay valid after a fork, since
// the table itself is shared.
constexpr std::size_t kIndexSize = 1 << 15;
constexpr std::size_t kMaxProbes = 64;
std::array<std::atomic<NameId>, kIndexSize> known_names;

char* table() { return reinterpret_cast<char*>(&session()) + abi::kHeaderBytes; }

}  // namespace

std::string_view text_of(NameId id) {
  if (id == 0) return "";
  std::uint32_t length;
  std::memcpy(&length, table() + id, sizeof(length));
  return {table() + id + sizeof(length), length};
}

NameId store_name(std::string_view text) {
  const auto length = static_cast<std::uint32_t>(text.size());
  const std::uint32_t bytes = sizeof(length) + length + 1;
  NameId id = session().name_bytes.load(std::memory_order_relaxed);
  do {
    if (id > abi::kNameTableBytes - bytes) {
      session().lost_names.fetch_add(1, std::memory_order_relaxed);
      return 0;
    }
  } while (!session().name_bytes.compare_exchange_weak(id, id + bytes, std::memory_order_relaxed));
  std::memcpy(table() + id, &length, sizeof(length));
  std::memcpy(table() + id + sizeof(length), text.data(), length);
  return id;
}

NameId intern(std::string_view text) {
  if (text.empty()) return 0;
  text = {text.data(), std::min(text.size(), abi::kMaxNameBytes)};
  const std::uint64_t hash = hash_text(text);
  for (std::size_t step = 0; step < kMaxProbes; ++step) {
    std::atomic<NameId>& entry = known_names[(hash + step) % kIndexSize];
    NameId id = entry.load(std::memory_order_acquire);
    if (id == 0) {
      // Losing this race only stores the text twice, and the recorder merges equal texts.
      const NameId added = store_name(text);
      entry.compare_exchange_strong(id, added, std::memory_order_release,
                                    std::memory_order_relaxed);
      return added;
    }
    if (text_of(id) == text) return id;
  }
  return store_name(text);
}

}  // namespace lmprof::probe

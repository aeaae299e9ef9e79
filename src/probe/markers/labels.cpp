// A lock-free table of marker names, indexed by their text and, as a fast path, by their address.
#include "probe/markers/labels.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "probe/markers/phase_rules.h"
#include "probe/runtime/hash.h"
#include "probe/runtime/names.h"

namespace lmprof::probe::markers {
namespace {

struct Entry {
  Label label;
  const char* text;
};

// An entry never changes once its number is in one of the two indexes.
std::array<Entry, kMaxLabels> entries;
std::atomic<std::uint32_t> entries_used = 1;
std::array<std::atomic<std::uint32_t>, 2 * kMaxLabels> by_text;
std::array<std::atomic<std::uint32_t>, 1024> by_address;
constinit StaticName shared_name{"(other)"};

// For names as short as most are, this is quicker than a call to strcmp.
bool is_same(const char* stored, const char* text) {
  for (; *stored == *text; ++stored, ++text) {
    if (*stored == '\0') return true;
  }
  return false;
}

// Returns the new entry's number, or 0 if there is no room: the entries are used up, or the
// session's name table is half full.
std::uint32_t add_entry(std::string_view text) {
  if (entries_used.load(std::memory_order_relaxed) >= kMaxLabels ||
      session().name_bytes.load(std::memory_order_relaxed) > abi::kNameTableBytes / 2) {
    return 0;
  }
  const std::uint32_t number = entries_used.fetch_add(1, std::memory_order_relaxed);
  if (number >= kMaxLabels) return 0;
  const NameId name = store_name(text);
  if (name == 0) return 0;
  const auto [phase, tokens] = match_phase_rules(text);
  entries[number] = {{name, number, phase, tokens}, text_of(name).data()};
  return number;
}

}  // namespace

[[gnu::noinline]] Label label_for(std::string_view text) {
  if (text.empty()) return {};
  text = {text.data(), std::min(text.size(), kMaxLabelBytes)};
  std::uint32_t added = 0;
  for (std::uint64_t place = hash_text(text);; ++place) {
    std::atomic<std::uint32_t>& link = by_text[place % by_text.size()];
    std::uint32_t number = link.load(std::memory_order_acquire);
    if (number == 0) {
      if (added == 0) added = add_entry(text);
      if (added == 0) break;
      if (link.compare_exchange_strong(number, added, std::memory_order_acq_rel)) number = added;
    }
    if (text_of(entries[number].label.name) == text) return entries[number].label;
  }
  count_dropped(abi::Dropped::kTooManyNames);
  const auto [phase, tokens] = match_phase_rules(text);
  return {shared_name.id(), 0, phase, tokens};
}

Label label_for(const char* text) {
  if (text == nullptr) return {};
  std::atomic<std::uint32_t>& link =
      by_address[mix(0, reinterpret_cast<std::uintptr_t>(text)) % by_address.size()];
  const std::uint32_t number = link.load(std::memory_order_acquire);
  if (number != 0 && is_same(entries[number].text, text)) [[likely]] {
    return entries[number].label;
  }
  const Label label = label_for(std::string_view(text, strnlen(text, kMaxLabelBytes)));
  link.store(label.number, std::memory_order_release);
  return label;
}

}  // namespace lmprof::probe::markers

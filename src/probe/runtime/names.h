// Interns text. Each text goes into the session's name table once, and records carry its id.
#pragma once

#include <atomic>
#include <string_view>

#include "probe/runtime/session.h"

namespace lmprof::probe {

// Lock-free. Returns 0, and counts a loss, when the table is full.
NameId intern(std::string_view text);

// Adds the text without looking for it, for callers with an index of their own.
NameId store_name(std::string_view text);
// The text of an id, which a zero byte follows. Empty for id 0.
std::string_view text_of(NameId id);

// A literal that is looked up only once.
class StaticName {
 public:
  constexpr explicit StaticName(std::string_view text) : text_(text) {}

  NameId id() {
    NameId id = id_.load(std::memory_order_acquire);
    if (id == 0) [[unlikely]] {
      id = intern(text_);
      id_.store(id, std::memory_order_release);
    }
    return id;
  }

 private:
  std::string_view text_;
  std::atomic<NameId> id_ = 0;
};

}  // namespace lmprof::probe

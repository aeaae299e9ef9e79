// A table in the session of the programs that were started but not recorded. Whoever starts a
// program enters its name. When the probe starts in that program, it removes the entry. So the
// entries that are left at the end are the missed programs, whatever the cause.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace lmprof::abi {

// Why a program is in the table. A program "joins" when its probe attaches to the session.
enum class Missed : std::uint32_t {
  kNothing,  // the entry is free
  kBeingWritten,
  kSureToJoin,  // nothing can keep the probe out, so a leftover entry means an early death
  kNotHeardFrom,
  kStatic,  // statically linked; it may still join, through liblmprof.a
  kWithoutVariables,
  kOtherLmprof,
  kOtherLibc,
  kOtherProcessor,
  kProbeOutOfReach,
  kLittleAddressSpace,
};

inline std::string_view file_name_of(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

struct MissedProgram {
  std::atomic<Missed> why;
  std::array<char, 60> name_buffer;

  std::string_view name() const {
    return {name_buffer.data(), strnlen(name_buffer.data(), name_buffer.size())};
  }
  bool is_called(std::string_view whole) const {
    return name() == std::string_view(whole.data(), std::min(whole.size(), name_buffer.size()));
  }
};

struct MissedPrograms {
  std::array<MissedProgram, 256> entries;

  // Null if the table is full, or already has kMaxAlike entries like this one. That limit keeps a
  // helper that is started again and again from filling the table.
  MissedProgram* enter(std::string_view name, Missed why) {
    constexpr int kMaxAlike = 16;
    const auto is_alike = [&](const MissedProgram& entry) {
      return entry.why == why && entry.is_called(name);
    };
    if (std::ranges::count_if(entries, is_alike) >= kMaxAlike) return nullptr;
    for (MissedProgram& entry : entries) {
      Missed free = Missed::kNothing;
      if (!entry.why.compare_exchange_strong(free, Missed::kBeingWritten)) continue;
      entry.name_buffer = {};
      std::copy_n(name.data(), std::min(name.size(), entry.name_buffer.size()),
                  entry.name_buffer.data());
      entry.why = why;
      return &entry;
    }
    return nullptr;
  }

  // Removes one entry of this name that was waiting for its probe to start.
  void remove(std::string_view name) {
    for (const Missed awaited : {Missed::kSureToJoin, Missed::kNotHeardFrom, Missed::kStatic}) {
      for (MissedProgram& entry : entries) {
        Missed why = entry.why;
        if (why == awaited && entry.is_called(name) &&
            entry.why.compare_exchange_strong(why, Missed::kNothing))
          return;
      }
    }
  }
};

}  // namespace lmprof::abi

// Events as text, to compare those that were written with those that were read.
#pragma once

#include <gtest/gtest.h>

#include "trace/codec.h"

namespace lmprof::trace {

// Ids differ between writer and reader, so events are compared by what their ids stand for.
template <class T>
std::string spelled_out(const T& value, const auto& defined) {
  std::string text;
  if constexpr (DefinitionId<T>) {
    text = spelled_out(defined[value], defined);
  } else if constexpr (HasFields<T>) {
    std::apply([&](const auto&... field) { ((text += spelled_out(field, defined)), ...); },
               value.fields());
  } else if constexpr (kIsList<T>) {
    for (const auto& item : value) text += spelled_out(item, defined);
  } else if constexpr (std::is_same_v<T, double>) {
    text = std::to_string(std::bit_cast<std::uint64_t>(value));
  } else if constexpr (std::is_enum_v<T>) {
    text = std::to_string(static_cast<int>(value));
  } else {
    text = ::testing::PrintToString(value);
  }
  return "(" + text + ")";
}

std::vector<std::string> spelled_out(const std::vector<Event>& events, const auto& defined) {
  std::vector<std::string> lines;
  lines.reserve(events.size());
  for (const Event& event : events) {
    lines.push_back(std::visit(
        [&](const auto& value) {
          return std::to_string(value.kRecord) + spelled_out(value, defined);
        },
        event));
  }
  return lines;
}

}  // namespace lmprof::trace

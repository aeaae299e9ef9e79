// The strings, tracks, kernels and graphs that a trace's events refer to by id.
#pragma once

#include <concepts>
#include <cstddef>
#include <deque>
#include <string>
#include <tuple>

#include "trace/events.h"

namespace lmprof::trace {

template <class Id>
struct Defined;
template <>
struct Defined<StringId> {
  using Type = std::string;
  static constexpr std::uint32_t kRecord = 1;
};
template <>
struct Defined<TrackId> {
  using Type = Track;
  static constexpr std::uint32_t kRecord = 2;
};
template <>
struct Defined<KernelId> {
  using Type = Kernel;
  static constexpr std::uint32_t kRecord = 3;
};
template <>
struct Defined<GraphId> {
  using Type = Graph;
  static constexpr std::uint32_t kRecord = 4;
};

template <class Id>
concept DefinitionId = requires { Defined<Id>::kRecord; };

inline constexpr std::size_t kDefinitionKinds = 4;
template <DefinitionId Id>
inline constexpr std::size_t kKindIndex = Defined<Id>::kRecord - 1;

// Ids count up from 1, and id 0 gives an empty value. References stay valid as more are added.
class Definitions {
 public:
  template <DefinitionId Id>
  const typename Defined<Id>::Type& operator[](Id id) const {
    return std::get<kKindIndex<Id>>(tables_)[static_cast<std::size_t>(id)];
  }

  template <DefinitionId Id>
  Id add(typename Defined<Id>::Type value) {
    auto& table = std::get<kKindIndex<Id>>(tables_);
    table.push_back(std::move(value));
    return static_cast<Id>(table.size() - 1);
  }

  // With the empty value of id 0.
  template <DefinitionId Id>
  std::size_t count() const {
    return std::get<kKindIndex<Id>>(tables_).size();
  }

  // Such as "q4_0[576,1536]". Empty for no tensor.
  std::string describe(const Tensor& tensor) const;
  // A device kernel's work sizes, such as "global 1024x8, local 64x1". Empty if it has none.
  static std::string describe_sizes(const Kernel& kernel);
  // The inputs and the output, such as "q4_0[576,1536], f32[576] -> f32[1536]".
  std::string describe_shapes(const Kernel& kernel) const;

 private:
  template <class Value>
  struct Table : std::deque<Value> {
    Table() : std::deque<Value>(1) {}
  };
  std::tuple<Table<std::string>, Table<Track>, Table<Kernel>, Table<Graph>> tables_;
};

}  // namespace lmprof::trace

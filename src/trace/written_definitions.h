// What a writer has defined, with equal values under one id.
//
// Each new size of batch gives every node of a model a new kernel, so a server soon has a million.
// They are kept as bytes, and those that differ only in their layer share them.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trace/codec.h"
#include "trace/definitions.h"

namespace lmprof::trace {

// Numbers distinct strings from 1, for about 20 bytes each beyond their own.
class NumberedStrings {
 public:
  std::size_t size() const { return ends_.size() - 1; }

  std::string_view operator[](std::uint32_t number) const {
    return std::string_view(bytes_).substr(ends_[number - 1], ends_[number] - ends_[number - 1]);
  }

  std::uint32_t number_of(std::string_view text) {
    if (2 * ends_.size() > index_.size()) {
      index_.assign(std::max<std::size_t>(64, 2 * index_.size()), 0);
      for (std::uint32_t number = 1; number <= size(); ++number)
        entry_for((*this)[number]) = number;
    }
    std::uint32_t& entry = entry_for(text);
    if (entry == 0) {
      ends_.push_back(bytes_.append(text).size());
      entry = static_cast<std::uint32_t>(size());
    }
    return entry;
  }

 private:
  std::uint32_t& entry_for(std::string_view text) {
    for (std::size_t place = std::hash<std::string_view>()(text);; ++place) {
      std::uint32_t& entry = index_[place & (index_.size() - 1)];
      if (entry == 0 || (*this)[entry] == text) return entry;
    }
  }

  std::string bytes_;
  std::vector<std::size_t> ends_ = {0};
  std::vector<std::uint32_t> index_;  // its size is a power of two
};

class WrittenDefinitions {
 public:
  template <DefinitionId Id>
  Id intern(const typename Defined<Id>::Type& value) {
    NumberedStrings& known = known_[kKindIndex<Id>];
    if constexpr (std::same_as<Id, KernelId>) {
      Kernel form = value;
      form.layer = -1;
      const std::uint32_t number = kernel_forms_.number_of(packed(form));
      return static_cast<Id>(known.number_of(packed(number) + packed(value.layer)));
    } else {
      const std::size_t before = known.size();
      const std::uint32_t id = known.number_of(packed(value));
      if (id > before) unpacked_.add<Id>(value);
      return static_cast<Id>(id);
    }
  }

  template <DefinitionId Id>
  const typename Defined<Id>::Type& operator[](Id id) const {
    return unpacked_[id];
  }

  Kernel operator[](KernelId id) const {
    Kernel kernel;
    if (id == KernelId{}) return kernel;
    auto as_stored = []<class Id>(Id& reference, std::uint64_t stored) {
      reference = static_cast<Id>(stored);
    };
    ByteSource form_and_layer(known_[kKindIndex<KernelId>][static_cast<std::uint32_t>(id)]);
    ByteSource form(kernel_forms_[static_cast<std::uint32_t>(form_and_layer.varint())]);
    decode(form, kernel, as_stored);
    decode(form_and_layer, kernel.layer, as_stored);
    return kernel;
  }

 private:
  static std::string packed(const auto& value) {
    std::string bytes;
    auto ignore = [](auto) {};
    encode(bytes, value, ignore);
    return bytes;
  }

  std::array<NumberedStrings, kDefinitionKinds> known_;
  NumberedStrings kernel_forms_;
  Definitions unpacked_;  // all but the kernels
};

}  // namespace lmprof::trace

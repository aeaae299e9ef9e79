// Which binary a process has mapped where.
#pragma once

#include <map>
#include <memory>

#include "record/samples/binary.h"

namespace lmprof::record {

class AddressSpace {
 public:
  struct Mapping {
    std::uint64_t address;
    std::uint64_t bytes;
    std::uint64_t offset;
    std::shared_ptr<Binary> binary;  // null for code that is in no file
    std::optional<std::uint64_t> known_bias;

    // What the loader added to the binary's addresses. `pid` is the process.
    std::uint64_t bias(int pid) {
      binary->image(pid);
      if (!known_bias) known_bias = binary->load_bias(address, bytes, offset);
      return *known_bias;
    }
  };

  // The kernel doesn't report what is unmapped, so a mapping stays until another covers it.
  Mapping& add(Mapping mapping) {
    const std::uint64_t begin = mapping.address;
    const std::uint64_t end = begin + mapping.bytes;
    split_at(begin);
    split_at(end);
    pieces_.erase(pieces_.lower_bound(begin), pieces_.lower_bound(end));
    return (pieces_[begin] = {end, std::move(mapping)}).mapping;
  }

  // Null if no code is mapped there.
  Mapping* find(std::uint64_t address) {
    Piece* piece = piece_at(address);
    return piece != nullptr ? &piece->mapping : nullptr;
  }

 private:
  // What later mappings have left of one.
  struct Piece {
    std::uint64_t end;
    Mapping mapping;
  };

  Piece* piece_at(std::uint64_t address) {
    auto after = pieces_.upper_bound(address);
    return after != pieces_.begin() && address < (--after)->second.end ? &after->second : nullptr;
  }

  void split_at(std::uint64_t address) {
    Piece* piece = piece_at(address);
    if (piece != nullptr && pieces_.try_emplace(address, *piece).second) piece->end = address;
  }

  std::map<std::uint64_t, Piece> pieces_;  // by their first address
};

}  // namespace lmprof::record

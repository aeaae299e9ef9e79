// The files of `--symbols`. Each is the unstripped twin of a binary that ran: the same build, with
// its symbols.
#pragma once

#include <deque>

#include "symbols/symbol_table.h"

namespace lmprof::symbols {

class Twins {
 public:
  // Throws std::runtime_error if a file can't be read, or has no symbols.
  explicit Twins(const std::vector<std::string>& paths);

  // Empty if no twin has this build id, or no symbol at the address.
  std::string function_at(const std::string& build_id, std::uint64_t address);
  // Throws std::runtime_error if function_at was never asked for one of the twins.
  void check_all_were_used() const;

 private:
  struct Twin {
    Twin(std::string its_path, ElfImage its_image)
        : path(std::move(its_path)), image(std::move(its_image)) {}
    std::string path;
    ElfImage image;
    SymbolTable table{image};
    std::string build_id = image.build_id();
    bool was_used = false;
  };
  std::deque<Twin> twins_;
};

}  // namespace lmprof::symbols

// A program or library that sampled processes have mapped. It says which function is at an address,
// and how to find that function's caller. Its file is read only once a sample falls into it.
#pragma once

#include <memory>
#include <unordered_map>

#include "record/samples/frame_rules.h"
#include "record/samples/function.h"
#include "record/samples/perf_rings.h"
#include "symbols/symbol_table.h"

namespace lmprof::record {

// What is known about one address.
struct Code {
  const Function* function;
  std::optional<FrameRule> rule;
};

class Binary {
 public:
  Binary(const perf::CodeMapped& mapped, Functions& functions);

  const std::string& name() const { return name_; }
  // Null if the file is gone, or another has taken its place. `pid` is a process that has it
  // mapped.
  const symbols::ElfImage* image(int pid);
  // What the loader added to the file's addresses, given a mapping of its code. Call `image` first.
  std::uint64_t load_bias(std::uint64_t address, std::uint64_t bytes, std::uint64_t offset) const;
  // Takes an address of the file. The result is valid until the next call.
  const Code& code_at(std::uint64_t address, int pid);
  // Frees the file's descriptor and tables. They are read again if they are needed.
  void close() { contents_.reset(); }
  bool is_open() const { return contents_ != nullptr; }
  // Whether the file has changed in place since it was opened.
  bool was_rewritten() const;

 private:
  // An entry of .eh_frame_hdr. Both are offsets from that section.
  struct IndexEntry {
    std::int32_t function;
    std::int32_t description;
  };
  struct Contents {
    std::optional<symbols::ElfImage> image;
    std::pair<std::int64_t, std::int64_t> modified;  // when, in seconds and nanoseconds
    std::optional<symbols::ElfImage> debug_file;
    std::optional<symbols::SymbolTable> symbols;
    FrameRules rules;
    std::string build_id;
    std::uint64_t index_address = 0;
    std::vector<IndexEntry> index;
    std::unordered_map<std::uint64_t, Code> known;
  };

  posix::Descriptor open_file(int pid) const;
  void read_tables();
  std::uint64_t start_of_function(std::uint64_t address);
  Code look_up(std::uint64_t address);

  std::string path_;
  std::string name_;
  std::uint64_t inode_;
  std::uint64_t mapped_bytes_;
  Functions* functions_;
  std::unique_ptr<Contents> contents_;
};

}  // namespace lmprof::record

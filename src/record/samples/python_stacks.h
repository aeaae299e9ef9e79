// Reads which Python functions a thread is in, from the memory of its running process.
//
// Python's frames are not on the stack that the kernel copies, so this must follow a sample
// closely. The process is not stopped. Each pointer is therefore checked, and a stack that changes
// under the reader is read again.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "record/samples/function.h"
#include "record/samples/python_layout.h"
#include "symbols/elf_image.h"

namespace lmprof::record {

class PythonStacks {
 public:
  // No value unless `image`, which was loaded at `bias`, is the interpreter of a release that
  // python_layout.h has.
  static std::optional<PythonStacks> find(const symbols::ElfImage& image, std::uint64_t bias);

  // Innermost first. Empty if the thread runs no Python code, or it could not be read.
  std::vector<const Function*> read(int pid, int tid, Functions& functions);
  void forget_thread(int tid) { thread_states_.erase(tid); }

 private:
  using Address = std::uint64_t;
  // A code object may be freed and its address be used again, so it is known by these instead.
  struct CodeKey {
    Address name;
    Address file;
    std::int32_t line;
    auto operator<=>(const CodeKey&) const = default;
  };
  struct ThreadState {
    Address address;
    std::uint64_t own_tid;  // in the process's PID namespace
  };

  Address field(Address object, PythonLayout::Field name) const;
  ThreadState find_thread(int tid) const;
  std::vector<Address> read_codes(const ThreadState& thread) const;
  std::vector<CodeKey> read_keys(std::span<const Address> codes) const;
  std::string read_string(Address object) const;
  const Function* function_of(Address code, const CodeKey& key, Functions& functions);
  std::vector<const Function*> read_once(const ThreadState& thread, Functions& functions);

  PythonLayout layout_{};
  Address runtime_ = 0;
  Address code_type_ = 0;
  int pid_ = 0;
  std::unordered_map<int, ThreadState> thread_states_;
  std::map<CodeKey, const Function*> known_;
};

}  // namespace lmprof::record

// Adds up kernels by op, as the report's table of ops does.
#pragma once

#include "live/status.h"
#include "trace/reader.h"

namespace lmprof::live {

class OpTimes {
 public:
  // Milliseconds by an op's number. A phase gathers its own, until its end settles its name.
  using Times = std::vector<double>;

  explicit OpTimes(const trace::Reader& reader) : reader_(&reader) {}

  void add(const trace::GraphRun& run, Times& times);
  void add(const trace::KernelSpan& span, Times& times);

  Times& times_of(const std::string& phase) { return phases_[phase].ops; }
  void add_phase(const std::string& phase, double total_ms, const Times& times);

  std::vector<OpSum> longest_first() const;

 private:
  using Name = std::pair<std::string, std::string>;  // op and back end
  struct PhaseOps {
    double total_ms = 0;
    Times ops;
  };

  void add(trace::KernelId kernel, double ms, Times& times);
  std::size_t number_of(const trace::Kernel& kernel);

  const trace::Reader* reader_;
  std::map<Name, std::size_t> numbers_;
  std::vector<std::optional<std::size_t>> numbers_by_kernel_;
  std::map<std::string, PhaseOps> phases_;
};

}  // namespace lmprof::live

// How much one side's runs differ from the other's, on a machine whose speed drifts.
//
// A run is the machine's level, plus the shift if it is of the new side, plus noise. The level
// takes a random walk from run to run. How far it walks is not known, so each of several paces
// gives its own t distribution, and they are mixed by how well each explains the runs. Interleaved
// sides then cost little for the drift, and sides that ran one after the other get a wide interval.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace lmprof::stats {

struct Observation {
  double value = 0;
  bool is_new = false;
  double excess = 0;  // the largest share of the value that a disturbance may have added
};

// Drops the disturbed runs (excess > 0) of each side that has at least two undisturbed ones.
std::vector<Observation> calmest(std::vector<Observation> runs);

// Checking the result as runs come in, and stopping once it is clear, needs a wider interval.
enum class Looks { kOnce, kRepeatedly };
// Whether to check the result after this many pairs of runs.
bool is_time_to_look(std::size_t pairs);

// Whether the sides took turns, and did not run one after the other.
bool are_interleaved(const std::vector<Observation>& runs);

struct Shift {
  struct Bounds {
    double low = 0;
    double high = 0;
  };

  double value = 0;
  std::optional<Bounds> bounds;  // an interval of at least 95%; unset with one run a side
  std::size_t outliers = 0;      // runs that were clamped towards their side's median
  // Set if runs were disturbed: the range of `value` when the largest possible disturbance is taken
  // off the new side only, or off the base only. `bounds` then covers both cases.
  std::optional<Bounds> extremes;

  bool excludes_zero() const { return bounds && (bounds->low > 0 || bounds->high < 0); }
};

// New minus base. The runs are in the order in which they ran, and each side has at least one.
Shift shift_of(std::vector<Observation> runs, Looks looks);
// The same in percent of base, for values above zero.
Shift percent_shift_of(std::vector<Observation> runs, Looks looks);

enum class Verdict { kFaster, kSlower, kSame, kInconclusive };
Verdict verdict_of(const Shift& percent, double tolerance_percent);
std::string_view name_of(Verdict verdict);

}  // namespace lmprof::stats

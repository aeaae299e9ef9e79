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

// Without the disturbed runs of a side that has two calm ones.
std::vector<Observation> calmest(std::vector<Observation> runs);

// Those who look at the answer as runs come in, and stop once it is clear, need a wider interval.
enum class Looks { kOnce, kRepeatedly };
// After how many pairs of runs to look.
bool is_time_to_look(std::size_t pairs);

// Whether the sides took turns, and did not run one after the other.
bool are_interleaved(const std::vector<Observation>& runs);

struct Shift {
  struct Bounds {
    double low = 0;
    double high = 0;
  };

  double value = 0;
  std::optional<Bounds> bounds;  // of 95% at least; unknown with one run a side
  std::size_t outliers = 0;      // runs that were drawn in towards the others
  // With disturbed runs, the value if only the new side's lost all that they may have, and if only
  // the base's did. The bounds then cover both.
  std::optional<Bounds> extremes;

  bool excludes_zero() const { return bounds && (bounds->low > 0 || bounds->high < 0); }
};

// New less base. The runs are in the order in which they ran, and each side has one at least.
Shift shift_of(std::vector<Observation> runs, Looks looks);
// The same in percent of base, for values above zero.
Shift percent_shift_of(std::vector<Observation> runs, Looks looks);

enum class Verdict { kFaster, kSlower, kSame, kInconclusive };
Verdict verdict_of(const Shift& percent, double tolerance_percent);
std::string_view name_of(Verdict verdict);

}  // namespace lmprof::stats

// Where the time went that the user waited for, from the top down, and how much of it could be
// saved. It needs no rule, so it also holds for causes that no finding knows.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

namespace lmprof::analysis {

// In the order of a request's life.
enum class Stage : std::uint8_t {
  kStartUp,
  kLoading,
  kQueueing,
  kBlocked,
  kOutside,
  kText,
  kEncoding,
  kPrompt,
  kGeneration,
  kChoosing,
  kOtherPhases,
};
inline constexpr std::array kStageNames = {"start-up and exit", "loading",           "queueing",
                                           "blocked by others", "outside the model", "tokenizing",
                                           "encoding",          "prefill",           "decode",
                                           "sampling",          "other phases"};

// Some time, split into stages that add up to it.
struct Stages {
  std::array<double, kStageNames.size()> ms{};

  double& operator[](Stage stage) { return ms.at(static_cast<std::size_t>(stage)); }
  double operator[](Stage stage) const { return ms.at(static_cast<std::size_t>(stage)); }
  double total_ms() const { return std::accumulate(ms.begin(), ms.end(), 0.0); }
};

// The three questions that are asked of all time, each as the answer that means a loss.
enum class Loses : std::uint8_t { kUnneededWork, kSpeed, kTheDevice };

struct Avoidable {
  Loses loses{};
  std::string what;      // a few words
  std::string evidence;  // a sentence with the numbers
  double ms = 0;         // the most that could be saved
  double percent = 0;    // of the wait
  // A healthy run has as much of it, as of the distance to the hardware's peak.
  bool is_usual = false;
  std::vector<std::string_view> explained_by;  // the findings that would be about the same time

  bool is_explained_by(std::string_view id) const {
    return std::ranges::count(explained_by, id) > 0;
  }
};

// A request or a token that took far longer than the others.
struct Outlier {
  bool is_request = false;
  int segment = 0;
  std::int64_t number = 0;
  double begin_ms = 0;
  double ms = 0;
  double typical_ms = 0;
  std::size_t alike = 1;   // how many were that far out; this one is the slowest
  std::string difference;  // how it differs from the typical one, in a sentence or two
};

struct Account {
  // For a server, the wait is that of all requests added up, each from its arrival to its last
  // token. Otherwise it is the whole run.
  bool is_of_requests = false;
  bool is_of_one_phase = false;  // by a filter, so that it says nothing about waiting
  Stages stages;
  std::vector<Avoidable> avoidable;  // largest first; they may overlap
  std::vector<Outlier> outliers;
};

}  // namespace lmprof::analysis

// Times rounds of launches in three ways, and prints a line a round: the nanoseconds of this thread
// for a launch without timestamps, with the program's own, and with lmprof's; then the private
// memory of this process and of the recorder, in KiB.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <ctime>
#include <fstream>
#include <random>
#include <string>

namespace lmprof::bench {

enum Timing { kNone, kOwn, kLmprof };
inline constexpr int kLaunchesARound = 100;
// Later rounds are only for the memory, and print zero for the first two ways.
inline constexpr int kPairedRounds = 1000;

inline double thread_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

inline long private_kibibytes(pid_t process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  std::string word;
  while (status >> word && word != "RssAnon:") {
  }
  long size = 0;
  status >> size;
  return size;
}

// run(timing) makes a round's launches, waits for them, and reads their times.
void print_rounds(int rounds, auto run) {
  std::array order = {kNone, kOwn, kLmprof};
  std::minstd_rand random;
  for (int round = 0; round < rounds; ++round) {
    std::array<double, 3> ns{};
    std::shuffle(order.begin(), order.end(), random);
    for (const Timing timing : order) {
      if (round >= kPairedRounds && timing != kLmprof) continue;
      const double begin = thread_ns();
      run(timing);
      ns[timing] = (thread_ns() - begin) / kLaunchesARound;
    }
    std::printf("%f %f %f %ld %ld\n", ns[kNone], ns[kOwn], ns[kLmprof], private_kibibytes(getpid()),
                private_kibibytes(getppid()));
  }
}

}  // namespace lmprof::bench

// Sees when requests reach a server, whatever it is written in. The kernel knows when each TCP
// connection last got and sent data, so no byte of a request is read.
#pragma once

#include <map>
#include <set>

#include "sensors/sensor.h"

namespace lmprof::sensors {

// A sample of this is about one request, and comes once it has been answered. Its time is the last
// at which it was seen to wait, and its value how long it had waited by then.
inline constexpr trace::Quantity kUnanswered{"unanswered", "ms"};

class Connections {
 public:
  // Follows the connections to the ports on which the processes in `own` listen. Finds none where
  // the system forbids asking, as Android does.
  void read(const std::set<int>& own, Samples& samples);

 private:
  struct Port {
    std::uint8_t family;
    std::uint16_t number;  // in network order
  };
  void find_ports(const std::set<int>& own);

  std::uint64_t searched_at_ns_ = 0;
  std::set<int> searched_processes_;
  std::set<std::uint32_t> listeners_;  // the inodes of all on the device
  std::vector<Port> ports_;
  // By the socket's cookie, and the packets that it has sent, which grow with each answer.
  std::map<std::pair<std::uint64_t, std::uint64_t>, Sample> waiting_;
};

}  // namespace lmprof::sensors

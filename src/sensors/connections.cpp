// Asks the kernel about sockets through sock_diag(7).
#include "sensors/connections.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "posix/descriptor.h"
#include "sensors/proc_stat.h"

namespace lmprof::sensors {
namespace {

// The kernel's TCP states. A client may close its side once it has sent the request.
constexpr std::uint32_t kConnected = 1U << 1 | 1U << 8;
constexpr std::uint32_t kListening = 1U << 10;

struct Socket {
  inet_diag_msg about{};
  tcp_info info{};  // what an older kernel lacks stays zero
};

// Reads the front of `bytes`, as far as they go.
template <class Struct>
Struct struct_from(std::string_view bytes) {
  Struct value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof(value), bytes.size()));
  return value;
}

std::string_view after_aligned(std::string_view bytes, std::size_t size) {
  return bytes.substr(std::min(bytes.size(), (std::max<std::size_t>(size, 1) + 3) / 4 * 4));
}

Socket socket_in(std::string_view message) {
  Socket found{struct_from<inet_diag_msg>(message)};
  for (std::string_view rest = after_aligned(message, sizeof(inet_diag_msg)); !rest.empty();) {
    const auto attribute = struct_from<nlattr>(rest);
    if (attribute.nla_type == INET_DIAG_INFO)
      found.info =
          struct_from<tcp_info>(after_aligned(rest.substr(0, attribute.nla_len), sizeof(nlattr)));
    rest = after_aligned(rest, attribute.nla_len);
  }
  return found;
}

// A `port` of 0 stands for all.
std::vector<Socket> list_sockets(std::uint8_t family, std::uint32_t states, std::uint16_t port) {
  struct {
    nlmsghdr header;
    inet_diag_req_v2 query;
  } request{{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {family, IPPROTO_TCP, 1U << (INET_DIAG_INFO - 1), 0, states, {port}}};
  const posix::Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  std::vector<Socket> sockets;
  if (send(kernel.get(), &request, sizeof(request), 0) < 0) return sockets;
  std::string buffer(32768, '\0');  // the most that the kernel sends at once
  for (ssize_t size = 0; (size = recv(kernel.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    for (std::string_view rest(buffer.data(), static_cast<std::size_t>(size)); !rest.empty();) {
      const auto header = struct_from<nlmsghdr>(rest);
      if (header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return sockets;  // the end, or an error
      sockets.push_back(socket_in(after_aligned(rest.substr(0, header.nlmsg_len), sizeof(header))));
      rest = after_aligned(rest, header.nlmsg_len);
    }
  }
  return sockets;
}

// The times have the resolution of the kernel's tick, so equal ones leave the order open.
bool is_unanswered(const tcp_info& info) {
  return info.tcpi_data_segs_in > 0 &&
         (info.tcpi_data_segs_out == 0 || info.tcpi_last_data_recv < info.tcpi_last_data_sent);
}

}  // namespace

void Connections::find_ports(const std::set<int>& own) {
  std::map<std::string, Port> by_link;
  std::set<std::uint32_t> inodes;
  for (const std::uint8_t family : {std::uint8_t{AF_INET}, std::uint8_t{AF_INET6}}) {
    for (const Socket& each : list_sockets(family, kListening, 0)) {
      inodes.insert(each.about.idiag_inode);
      by_link["socket:[" + std::to_string(each.about.idiag_inode) + "]"] = {
          family, each.about.id.idiag_sport};
    }
  }
  if (inodes == listeners_ && own == searched_processes_) return;
  listeners_ = std::move(inodes);
  searched_processes_ = own;
  std::multimap<int, std::string> links;
  for (const int pid : by_link.empty() ? std::set<int>() : own) {
    for (const Path& file : entries("/proc/" + std::to_string(pid) + "/fd")) {
      std::error_code closed;
      std::string link = std::filesystem::read_symlink(file, closed).string();
      if (by_link.contains(link)) links.emplace(pid, std::move(link));
    }
  }
  ports_.clear();
  for (const auto& [pid, link] : links) {
    // A server's child gets its requests from that server, and after they have waited there.
    const ProcStat status("/proc/" + std::to_string(pid) + "/stat");
    if (!status.is_whole() || links.contains(status.parent())) continue;
    if (const auto port = by_link.extract(link)) ports_.push_back(port.mapped());
  }
}

void Connections::read(const std::set<int>& own, Samples& samples) {
  constexpr std::size_t kMaxPorts = 4;
  if (std::chrono::nanoseconds(abi::monotonic_ns() - searched_at_ns_) >= kSlowPeriod / 2) {
    searched_at_ns_ = abi::monotonic_ns();
    find_ports(own);
    ports_.resize(std::min(ports_.size(), kMaxPorts));
  }
  auto before = std::exchange(waiting_, {});
  for (const Port& port : ports_) {
    const std::uint64_t now_ns = abi::monotonic_ns();
    for (const auto& [about, info] : list_sockets(port.family, kConnected, port.number)) {
      if (!is_unanswered(info)) continue;
      const std::pair key(std::uint64_t{about.id.idiag_cookie[1]} << 32 | about.id.idiag_cookie[0],
                          std::uint64_t{info.tcpi_data_segs_out});
      before.erase(key);
      waiting_[key] = {
          "connection", kUnanswered, static_cast<double>(info.tcpi_last_data_recv), 0, 0, now_ns};
    }
  }
  for (auto& [key, sample] : before) samples.push_back(std::move(sample));
}

}  // namespace lmprof::sensors

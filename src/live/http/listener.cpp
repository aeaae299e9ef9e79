// Parses the address of `--metrics`, binds a socket to it, and says what to do if that fails.
#include "live/http/listener.h"

#include <netdb.h>

#include <charconv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>

namespace lmprof::live::http {
namespace {

struct HostAndPort {
  std::string host;
  std::string port;
};

HostAndPort split(const std::string& address) {
  const std::size_t colon = address.rfind(':');
  std::string host = colon != std::string::npos ? address.substr(0, colon) : "";
  const std::string port = colon != std::string::npos ? address.substr(colon + 1) : address;
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  if (has_brackets) host = host.substr(1, host.size() - 2);

  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  if (error != std::errc() || end != port.data() + port.size() ||
      host.find_first_of(has_brackets ? "/" : "/:") != std::string::npos) {
    throw std::runtime_error(
        "not an address. Give a port up to 65535, as in 9464, 0.0.0.0:9464 or [::1]:9464.");
  }
  return {host.empty() ? "127.0.0.1" : host, port};
}

std::string explain(int error) {
  if (error == EADDRINUSE) return "the port is in use. Choose another, or 0 for any free one.";
  if (error == EACCES) return "this user may not open that port. Choose one above 1023.";
  if (error == EADDRNOTAVAIL)
    return "this machine has no such address. Give one of its own, or only a port.";
  return std::string(std::strerror(error)) + ". Choose another address.";
}

std::string address_of(int socket) {
  sockaddr_storage storage{};
  socklen_t length = sizeof(storage);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(socket, address, &length);
  getnameinfo(address, length, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string name = host.data();
  return (storage.ss_family == AF_INET6 ? '[' + name + ']' : name) + ':' + port.data();
}

}  // namespace

Listener listen_on(const std::string& address) {
  const auto [host, port] = split(address);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    throw std::runtime_error(std::string(gai_strerror(error)) +
                             ". Give one of this machine's addresses, or only a port.");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  int error = 0;
  // If the port is in use, the host name's other addresses are not tried: a scraper that connects
  // by that name would reach the other program.
  for (; found != nullptr && error != EADDRINUSE; found = found->ai_next) {
    const int number = socket(found->ai_family, SOCK_STREAM, 0);
    error = errno;
    if (number < 0) continue;
    posix::Descriptor listening(number, "can't make a socket");
    // Lets a new recording bind the port while the last one's connections are in TIME_WAIT.
    const int on = 1;
    setsockopt(listening.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (bind(listening.get(), found->ai_addr, found->ai_addrlen) == 0 &&
        listen(listening.get(), SOMAXCONN) == 0) {
      std::string bound = address_of(listening.get());
      return {std::move(listening), std::move(bound)};
    }
    error = errno;
  }
  throw std::runtime_error(explain(error));
}

}  // namespace lmprof::live::http

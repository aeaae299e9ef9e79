// A device as a target, reached through the user's `ssh`. All calls share one connection, so a
// password is asked for only once.
#include <fmt/format.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>

#include "posix/scratch_folder.h"
#include "targets/process.h"
#include "targets/target.h"

namespace lmprof::targets {
namespace {

// Finds a free port on this machine. ssh can choose one by itself only on the remote side.
int free_port() {
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof(address);
  if (bind(listener, reinterpret_cast<sockaddr*>(&address), size) == 0)
    getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size);
  close(listener);
  return ntohs(address.sin_port);
}

class Ssh final : public Target {
 public:
  explicit Ssh(const std::string& address) : host_(address) {
    const std::size_t colon = address.rfind(':');
    if (colon != std::string::npos && address.back() != ']') {
      port_ = address.substr(colon + 1);
      host_.erase(colon);
      if (port_.empty() || port_.find_first_not_of("0123456789") != std::string::npos) {
        throw std::runtime_error("--on ssh://" + address +
                                 ": the port is not a number. Give ssh://[user@]host[:port].");
      }
    }
    std::erase_if(host_, [](char character) { return character == '[' || character == ']'; });
  }
  Ssh(const Ssh&) = delete;
  Ssh& operator=(const Ssh&) = delete;

  ~Ssh() override {
    std::error_code error;
    if (has_socket_folder() && std::filesystem::exists(socket(), error))
      run_quietly({"ssh", "-S", socket(), "-O", "exit", host_});
  }

  std::string label() const override { return host_.substr(host_.find('@') + 1); }

  std::vector<std::string> shell(const std::string& script) const override {
    std::vector<std::string> words = {
        "ssh", "-T", "-o", "ServerAliveInterval=15", "-o", "ConnectTimeout=20"};
    if (has_socket_folder())
      words.insert(words.end(),
                   {"-S", socket(), "-o", "ControlMaster=auto", "-o", "ControlPersist=30"});
    if (!port_.empty()) words.insert(words.end(), {"-p", port_});
    // The script is handed to sh, since the user's login shell may be another.
    words.insert(words.end(), {host_, "exec sh -c " + shell_word(script)});
    return words;
  }

  std::string typed_shell() const override {
    return "ssh " + (port_.empty() ? "" : "-p " + port_ + " ") + shell_word(host_);
  }
  std::string own_folder() const override { return "${XDG_CACHE_HOME:-$HOME/.cache}/lmprof"; }
  std::string working_folder() const override { return "."; }

  std::string advice(const std::string& error_line) const override {
    if (error_line.find("Permission denied") != std::string::npos)
      return "Check the user's name, and give the device your key with ssh-copy-id.";
    if (error_line.find("Host key") != std::string::npos)
      return "Run `" + typed_shell() + "` once, and check the key that it shows.";
    return "Check that the device is on and that `" + typed_shell() +
           "` works. Termux listens on port 8022.";
  }

  // The forwarding stays on the shared connection after this call's own command has ended.
  int forward(const std::string& host, int port) override {
    const int own_port = free_port();
    const std::string far_host = host.find(':') != std::string::npos ? "[" + host + "]" : host;
    std::vector<std::string> words = shell("true");
    words.insert(words.begin() + 1, {"-o", "ExitOnForwardFailure=yes", "-L",
                                     fmt::format("127.0.0.1:{}:{}:{}", own_port, far_host, port)});
    const Finished done = run_quietly(words);
    if (done.exit_code == 0) return own_port;
    throw std::runtime_error("can't forward a port to " + host_ + ": " + done.error_line() +
                             ". Its sshd needs AllowTcpForwarding.");
  }

  void install(const std::string&) const override {}
  bool is_android_shell() const override { return false; }

 private:
  bool has_socket_folder() const { return !socket_folder_.path().empty(); }
  std::string socket() const { return socket_folder_.path() / "socket"; }

  std::string host_;
  std::string port_;
  // Not under TMPDIR, which may be too long for a socket's path.
  posix::ScratchFolder socket_folder_{posix::make_private_folder("/tmp")};
};

}  // namespace

std::unique_ptr<Target> open_ssh(const std::string& address) {
  return std::make_unique<Ssh>(address);
}

}  // namespace lmprof::targets

// lmprof-request HOST PORT PATH SECONDS FILE: makes one HTTP request for `lmprof bench`.
//
// The file's first line is an API key or empty, and the rest is a body to post. Each line of the
// answer is printed after the milliseconds at which it came. The last line is "end", the status or
// 0, and what went wrong. SECONDS is the longest silence.
#include <httplib.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <iostream>
#include <utility>

namespace {

int run(const std::vector<std::string>& words) {
  if (words.size() != 6) {
    std::cerr << "lmprof: this program is run by `lmprof bench`.\n";
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::ifstream file(words[5], std::ios::binary);
  std::string key;
  std::getline(file, key);
  httplib::Request request;
  request.path = words[3];
  request.body.assign(std::istreambuf_iterator<char>(file), {});
  request.method = request.body.empty() ? "GET" : "POST";
  if (!request.body.empty()) request.set_header("Content-Type", "application/json");
  if (!key.empty()) request.set_header("Authorization", "Bearer " + key);
  request.set_header("Accept-Encoding", "identity");  // compression would hold tokens back

  httplib::Client client(words[1], std::stoi(words[2]));
  client.set_tcp_nodelay(true);
  client.set_connection_timeout(5);
  client.set_read_timeout(std::stol(words[4]));

  const auto begin = std::chrono::steady_clock::now();
  std::string line;
  const auto print_line = [&] {
    const std::chrono::duration<double, std::milli> ms = std::chrono::steady_clock::now() - begin;
    std::cout << std::fixed << ms.count() << ' ' << std::exchange(line, {}) << '\n';
  };
  int status = 0;
  request.response_handler = [&](const httplib::Response& response) {
    status = response.status;
    return true;
  };
  request.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    for (const char character : std::string_view(data, size)) {
      if (character == '\n') print_line();
      if (character != '\n' && character != '\r') line += character;
    }
    return true;
  };
  const httplib::Result result = client.send(request);
  if (!line.empty()) print_line();
  std::cout << "end " << status << ' '
            << (result        ? ""
                : status == 0 ? "no answer came"
                              : "the answer broke off")
            << '\n';
  return 0;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): lmprof reports an early end.
int main(int argc, char** argv) { return run({argv, argv + argc}); }

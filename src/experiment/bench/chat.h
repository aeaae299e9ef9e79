// A client of an OpenAI-compatible server.
#pragma once

#include "experiment/bench/conversations.h"
#include "experiment/harness/testbed.h"
#include "posix/scratch_folder.h"

namespace lmprof::bench {

// As the client saw it, and as the server counted it.
struct Answer {
  std::string text;
  std::optional<double> first_ms;  // when the first and the last piece of text came
  std::optional<double> last_ms;
  std::optional<std::int64_t> prompt_tokens;
  std::optional<std::int64_t> generated_tokens;
};

class Chat {
 public:
  struct Settings {
    harness::Testbed::Address address;
    std::string key;
    std::optional<std::string> model;  // or else the server's first
    int most_tokens = 0;
    double timeout_s = 0;
  };
  Chat(Settings settings, const std::string& own_name);

  // All three throw targets::Interrupted.
  bool is_anything_there() const { return request("/health").status != 0; }
  // Empty once it is ready.
  std::string why_not_ready();
  // Throws std::runtime_error, whose message is the cause alone.
  Answer answer(const std::vector<Message>& messages) const;

 private:
  struct Response {
    int status = 0;
    std::string failure;
    std::vector<std::pair<double, std::string>> lines;  // each with when it came, in ms

    std::string body() const;
  };
  Response request(const std::string& path, const std::string& body = {}) const;

  Settings settings_;
  std::filesystem::path helper_;
  posix::ScratchFolder scratch_;
};

}  // namespace lmprof::bench

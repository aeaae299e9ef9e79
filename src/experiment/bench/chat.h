// A client of an OpenAI-compatible server.
#pragma once

#include "experiment/bench/conversations.h"
#include "experiment/harness/testbed.h"
#include "posix/scratch_folder.h"

namespace lmprof::bench {

// One answer, with the client's timings and the server's token counts.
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
    std::optional<std::string> model;  // if unset, the first model that the server lists
    int max_tokens = 0;
    double timeout_s = 0;
  };
  Chat(Settings settings, const std::string& argv0);

  // These three methods throw targets::Interrupted if lmprof is interrupted.
  bool is_anything_there() const { return request("/health").status != 0; }
  // Empty once the server is ready.
  std::string why_not_ready();
  // Throws std::runtime_error with only the cause, for the caller to put into a sentence.
  Answer answer(const std::vector<Message>& messages) const;

 private:
  struct Response {
    int status = 0;
    std::string failure;
    std::vector<std::pair<double, std::string>> lines;  // each with its arrival time in ms

    std::string body() const;
  };
  Response request(const std::string& path, const std::string& body = {}) const;

  Settings settings_;
  std::filesystem::path helper_;
  posix::ScratchFolder scratch_;
};

}  // namespace lmprof::bench

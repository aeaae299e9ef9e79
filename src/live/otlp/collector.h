// A client of one collector's OTLP/HTTP endpoint for traces.
#pragma once

#include <httplib.h>

#include "live/outbox.h"

namespace lmprof::live::otlp {

class Collector {
 public:
  // Takes the other settings from OpenTelemetry's variables. Throws std::runtime_error, with a
  // message that repeats neither the URL nor a variable's value, since those may hold a secret.
  explicit Collector(const std::string& url);

  const std::string& url() const { return url_; }
  Receipt post(const std::string& body);

 private:
  Receipt receipt_for(httplib::Error error) const;
  Receipt receipt_for(const httplib::Response& response, const std::string& body) const;
  std::string quote(const std::string& message) const;

  std::string url_;
  std::string path_;
  int port_ = 0;
  httplib::Headers headers_;
  std::unique_ptr<httplib::ClientImpl> client_;
};

}  // namespace lmprof::live::otlp

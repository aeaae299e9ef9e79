// Writes output files through a temporary file and a rename, and picks their format and style.
#include "cli/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iostream>

#include "report/sentences/caveats.h"
#include "trace/reader.h"

namespace lmprof::cli {
namespace {

namespace fs = std::filesystem;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

[[noreturn]] void refuse(const fs::path& path, const std::string& cause) {
  throw std::runtime_error("can't write " + path.string() + ": " + cause +
                           ". Choose another path with -o.");
}

fs::perms new_files_permissions() {
  const mode_t mask = umask(077);
  umask(mask);
  return static_cast<fs::perms>(0666 & ~mask);
}

void fill_file(const fs::path& path, const fs::path& shown_as,
               const std::function<void(std::ostream&)>& fill) {
  std::ofstream file(path, std::ios::binary);
  if (file) fill(file);
  if (file) file.close();
  if (!file) refuse(shown_as, std::strerror(errno));
}

}  // namespace

report::Options style_for(int descriptor) {
  report::Options style;
  style.colour =
      isatty(descriptor) != 0 && variable("NO_COLOR").empty() && variable("TERM") != "dumb";
  for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
    const std::string locale = variable(name);
    if (locale.empty()) continue;
    style.unicode =
        locale.find("UTF") != std::string::npos || locale.find("utf") != std::string::npos;
    break;
  }
  return style;
}

void write_output(const fs::path& path, const std::function<void(std::ostream&)>& fill) {
  if (path == "-") {
    fill(std::cout);
    if (!std::cout.flush()) refuse("standard output", std::strerror(errno));
    return;
  }
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  const bool is_file = fs::is_regular_file(status);
  if (is_file && trace::looks_like_trace(path)) refuse(path, "it is a trace, which would be lost");
  // Renaming would replace a device, a pipe or a link, where writing to it is meant.
  if (fs::is_symlink(path, error) || (fs::exists(status) && !is_file)) {
    return fill_file(path, path, fill);
  }
  if (is_file && access(path.c_str(), W_OK) != 0) refuse(path, std::strerror(errno));

  // mkstemp keeps the partial file private, and its random name rules out a planted symlink.
  std::string temporary = path.parent_path() / ".lmprof-part-XXXXXX";
  const int made = mkstemp(temporary.data());
  if (made < 0) refuse(path, std::strerror(errno));
  close(made);
  try {
    fill_file(temporary, path, fill);
    fs::permissions(temporary, is_file ? status.permissions() : new_files_permissions(), error);
    fs::rename(temporary, path, error);
    if (error) refuse(path, error.message());
  } catch (...) {
    fs::remove(temporary, error);
    throw;
  }
}

void Destination::check(const std::vector<fs::path>& inputs) const {
  std::error_code error;
  if (path == "-") return;
  for (const fs::path& input : inputs) {
    if (fs::equivalent(input, path, error)) refuse(path, "it is an input, which would be lost");
  }
  if (fs::is_directory(path, error)) refuse(path, "it is a folder");
  if (fs::is_regular_file(path, error) && trace::looks_like_trace(path))
    refuse(path, "it is a trace, which would be lost");
  const fs::path written =
      fs::exists(path, error) ? fs::path(path) : fs::absolute(path).parent_path();
  if (access(written.c_str(), W_OK) != 0) refuse(path, std::strerror(errno));
}

std::string format_for(const std::optional<std::string>& asked, const std::string& path,
                       const std::vector<std::string>& formats) {
  for (const std::string& name : formats) {
    if (!asked && path.ends_with("." + name)) return name;
  }
  return asked.value_or("text");
}

std::string Destination::chosen_format() const {
  return format_for(format, path, {"json", "md", "html"});
}

void Destination::write(const report::Document& document, const std::string& json) const {
  write_output(path, [&](std::ostream& out) {
    if (is_json()) {
      out << json;
    } else {
      write_document(out, chosen_format(), document,
                     path == "-" && style_for(STDOUT_FILENO).colour);
    }
  });
}

int end_undecided(std::optional<int> code, const std::string& why) {
  if (!code) throw std::runtime_error(why);
  std::cerr << "lmprof: " << why << '\n';
  return *code;
}

void print_caveats(const analysis::Summary& summary) {
  for (const std::string& line : report::caveats(summary)) std::cerr << "lmprof: " << line << '\n';
}

}  // namespace lmprof::cli

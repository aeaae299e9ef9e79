// `lmprof validate`: checks lmprof's accuracy and overhead, and exits with 1 if the check fails.
#include <unistd.h>

#include <iostream>

#include "cli/commands.h"
#include "experiment/validate/output.h"

namespace lmprof::cli {

int run_validate(const ValidateOptions& options, const std::string& argv0) {
  const validate::Validation validation =
      validate::validate(options.request, argv0, [](const std::string& doing) {
        if (isatty(STDERR_FILENO) != 0) std::cerr << doing << "...\n";
      });
  options.format == "json" ? write_json(std::cout, validation) : write_text(std::cout, validation);
  return validation.verdict() == validate::Status::kFail ? 1 : 0;
}

}  // namespace lmprof::cli

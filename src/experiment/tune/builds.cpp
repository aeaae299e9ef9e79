// Caches each variant's build in a folder, and rebuilds when an input's size or time changes.
#include "experiment/tune/builds.h"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "report/wording.h"

namespace lmprof::tune {
namespace {

namespace fs = std::filesystem;

std::string stamp_of_file(const fs::path& path) {
  std::error_code error;
  return fmt::format(
      "{} {}", fs::file_size(path, error),
      static_cast<std::int64_t>(fs::last_write_time(path, error).time_since_epoch().count()));
}

// Hidden entries, such as .git, change without changing a build.
std::string stamp_of_folder(const fs::path& folder, const fs::path& state) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    if (path.filename().string().starts_with('.') || fs::equivalent(path, state, error)) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(error)) {
      files.insert(path.string() + " " + stamp_of_file(path));
    }
  }
  return harness::digest_of(report::join({files.begin(), files.end()}, "\n"));
}

// Empty if the name is no folder, file or program.
std::string stamp_of(const std::string& name, const fs::path& state) {
  std::error_code error;
  if (fs::is_directory(name, error)) return name == "/" ? "" : stamp_of_folder(name, state);
  if (fs::is_regular_file(name, error)) return stamp_of_file(name);
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (fs::is_regular_file(fs::path(folder) / name, error))
      return stamp_of_file(fs::path(folder) / name);
  }
  return {};
}

harness::FileVersions stamp_inputs(const BuildStep& step, const Values& values,
                                   const fs::path& state) {
  harness::FileVersions stamps;
  // {build} is left unfilled here, so that files in the build's own folder are not taken for
  // inputs.
  for (const std::string& name :
       harness::Command{fill_command(step.command, values)}.possible_files()) {
    if (std::string stamp = stamp_of(name, state); !stamp.empty()) stamps[name] = std::move(stamp);
  }
  for (const std::string& name : fill_command(step.inputs, values)) {
    stamps[name] = stamp_of(name, state);
    if (stamps[name].empty())
      throw std::runtime_error("the build's input " + name +
                               " does not exist. Correct `inputs` in the plan.");
  }
  return stamps;
}

std::string text_of(const harness::FileVersions& stamps) {
  std::string text;
  for (const auto& [name, stamp] : stamps) text += fmt::format("{}\n{}\n", name, stamp);
  return text;
}

// The stamps in a finished build's marker, if they all still hold.
std::optional<harness::FileVersions> valid_stamps(const fs::path& marker,
                                                  harness::FileVersions now) {
  std::ifstream lines(marker);
  if (!lines) return std::nullopt;
  harness::FileVersions kept;
  for (std::string name, stamp; std::getline(lines, name) && std::getline(lines, stamp);) {
    if (stamp != now[name]) return std::nullopt;
    kept[name] = stamp;
  }
  return kept;
}

std::string run_build(const Build& build, double timeout_s) {
  fs::remove_all(build.folder);
  fs::create_directories(build.folder);
  targets::Job job(build.command.words, targets::Job::Kind::kAnyProgram, build.files.log(),
                   build.files.log());
  const std::optional<int> exit_code = job.wait(timeout_s);
  if (!exit_code) return "did not end within " + harness::duration_text(timeout_s);
  return *exit_code == 0 ? "" : harness::ending_text(*exit_code);
}

void mark_as_finished(const fs::path& folder, const fs::path& marker,
                      const harness::FileVersions& inputs) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    harness::sync_to_disk(entry);
  const fs::path partial = marker.string() + ".part";
  std::ofstream(partial) << text_of(inputs);
  harness::sync_to_disk(partial);
  fs::rename(partial, marker);
}

}  // namespace

Build build_once(const BuildStep& step, const Values& values, const fs::path& cache,
                 harness::Journal& journal, harness::Progress& progress) {
  harness::make_private_folder(cache);
  const fs::path state = cache.parent_path();
  const std::string name =
      harness::digest_of(harness::Command{fill_command(step.command, values)}.typed() + "\n" +
                         report::join(fill_command(step.inputs, values), "\n"));
  harness::FileVersions inputs = stamp_inputs(step, values, state);
  Build build{.folder = fs::absolute(cache / name), .files = {cache / name}};
  Values with_folder = values;
  with_folder[kBuildFolder] = {build.folder};
  build.command = {fill_command(step.command, with_folder)};

  const fs::path marker = cache / (name + ".inputs");
  const std::optional<harness::FileVersions> valid =
      fs::exists(build.folder) ? valid_stamps(marker, inputs) : std::nullopt;
  const auto failure_key = [&](const harness::FileVersions& stamps) {
    return "build-" + harness::digest_of(name + text_of(stamps));
  };
  const std::optional<harness::Journal::Entry> failed = journal.find(failure_key(inputs));
  if (valid) {
    inputs = *valid;
  } else if (failed) {
    build.failure = failed->at("failure");
  } else {
    fs::remove(marker);
    build.failure = run_build(build, step.timeout_s);
    harness::FileVersions after = stamp_inputs(step, values, state);
    if (!build.failure.empty()) journal.add(failure_key(after), {{"failure", build.failure}});
    // What the build itself changed is no input, unless the plan says that it is.
    for (const std::string& declared : fill_command(step.inputs, values))
      after[declared] = inputs[declared];
    std::erase_if(inputs, [&](const auto& input) { return after[input.first] != input.second; });
    if (build.failure.empty()) mark_as_finished(build.folder, marker, inputs);
  }
  progress.advance(valid || failed);
  build.id = harness::digest_of(name + text_of(inputs));
  return build;
}

}  // namespace lmprof::tune

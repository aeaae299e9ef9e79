// For `lmprof doctor`: looks in a program and its libraries for an engine, and for the imported
// symbols ("slots") that the probe would hook. It never runs the program.
#include <elf.h>
#include <sys/stat.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "abi/program_file.h"
#include "abi/protocol.h"
#include "engines/all.h"
#include "record/doctor/checkup.h"
#include "record/doctor/elf_file.h"
#include "symbols/elf_image.h"

namespace lmprof::record {
namespace {

namespace fs = std::filesystem;
using sensors::Survey;

constexpr char kEngine[] = "engine";
constexpr char kDetail[] = "level of detail";
constexpr char kRebuild[] = "build it with shared libraries (with CMake, -DBUILD_SHARED_LIBS=ON)";

// The program and its engine's libraries, by file name.
using Modules = std::map<std::string, ElfFile>;

bool is_engines(const std::string& library) {
  return std::ranges::any_of(engines::all(), [&](const engines::Engine& engine) {
    return std::ranges::any_of(
        engine.libraries, [&](const std::string& start) { return library.starts_with(start); });
  });
}

// The engine's own name for a symbol before which a build has put a prefix. Any other symbol stays
// as it is.
std::string_view without_prefix(std::string_view symbol) {
  if (symbol.starts_with("_Z")) return symbol;  // C++'s names hold those of their arguments' types
  for (const engines::Engine& engine : engines::all()) {
    if (engine.renamable_symbols.empty()) continue;
    const std::size_t place = symbol.rfind("_" + engine.renamable_symbols);
    if (place != std::string_view::npos) return symbol.substr(place + 1);
  }
  return symbol;
}

bool calls_renamed_engine(const ElfFile& file) {
  return std::ranges::any_of(file.slots,
                             [](const std::string& slot) { return without_prefix(slot) != slot; });
}

fs::path find_library(const std::string& name, const fs::path& user, const ElfFile& file) {
  const char* variable = std::getenv("LD_LIBRARY_PATH");
  std::istringstream folders(std::string(variable != nullptr ? variable : "") + ":" +
                             file.search_path +
                             ":$ORIGIN:$ORIGIN/../lib:/usr/local/lib:/usr/lib:/usr/lib64:/usr/lib/"
                             "x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu");
  for (std::string folder; std::getline(folders, folder, ':');) {
    for (const std::string_view origin : {"$ORIGIN", "${ORIGIN}"}) {
      if (folder.starts_with(origin)) folder.replace(0, origin.size(), user.parent_path());
    }
    if (!folder.empty() && sensors::is_present(fs::path(folder) / name))
      return fs::path(folder) / name;
  }
  return {};
}

void add_with_libraries(const fs::path& path, Modules& modules) {
  const std::optional<ElfFile> file = ElfFile::read(path);
  if (!file || !modules.try_emplace(path.filename(), *file).second) return;
  // A renamed engine's libraries may be called anything.
  const bool takes_all = calls_renamed_engine(*file);
  for (const std::string& name : file->needed) {
    if (takes_all || is_engines(name)) add_with_libraries(find_library(name, path, *file), modules);
  }
  for (const engines::Engine& engine : engines::all()) {
    for (const auto& [loader, start] : engine.plugins) {
      if (!path.filename().native().starts_with(loader)) continue;
      for (const fs::path& plugin : sensors::entries(path.parent_path(), start))
        add_with_libraries(plugin, modules);
    }
  }
}

bool mentions(const fs::path& path, std::string_view word) {
  std::ifstream file(path, std::ios::binary);
  std::string window(1 << 20, '\0');
  while (file.read(window.data() + word.size(),
                   static_cast<std::streamsize>(window.size() - word.size()))
             .gcount() > 0) {
    if (window.find(word) != std::string::npos) return true;
    std::copy(window.end() - std::ssize(word), window.end(), window.begin());
  }
  return false;
}

std::string symbol_names_of(const fs::path& path) {
  const std::optional image =
      symbols::ElfImage::read(posix::Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  if (!image) return {};
  const std::vector<symbols::Section>& sections = image->sections();
  const auto table =
      std::ranges::find(sections, symbols::Section::kSymbols, &symbols::Section::type);
  if (table == sections.end() || table->link >= sections.size()) return {};
  const std::vector names =
      image->items<char>(sections[table->link].offset, sections[table->link].bytes);
  return {names.begin(), names.end()};
}

std::string libc_of(const ElfFile& file) {
  for (const std::string& name : file.needed) {
    if (name == "libc.so.6") return "glibc";
  }
  return "musl or Bionic";
}

// Whether the probe can be loaded into the program. If not, adds the reason to the survey.
bool check_loading(Survey& survey, const fs::path& path, const ElfFile& file,
                   const fs::path& probe_path) {
  const std::optional<ElfFile> probe = ElfFile::read(probe_path);
  struct stat status {};
  if (file.interpreter.empty()) {
    survey.cannot(kDetail, "nothing inside it, since it is statically linked", kRebuild);
  } else if (probe && (probe->machine != file.machine || libc_of(*probe) != libc_of(file))) {
    survey.cannot(
        kDetail, "nothing inside it, since it is for another processor or C library than the probe",
        "make a build for it with `scripts/build --for`, and record with --on");
  } else if (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) {
    survey.cannot(kDetail,
                  "nothing inside it, since the loader preloads nothing into a setuid program",
                  "record a copy without that bit");
  } else {
    return true;
  }
  return false;
}

void add_outlook(Survey& survey, const engines::Outlook& outlook) {
  survey.can(kEngine, outlook.engine +
                          (outlook.backends.empty()
                               ? ""
                               : ", with the back ends " + sensors::list_some(outlook.backends)));
  if (outlook.fix.empty()) return survey.can(kDetail, outlook.detail);
  survey.cannot(kDetail, outlook.detail, outlook.fix);
}

}  // namespace

void check_program(Survey& survey, const fs::path& probe, const std::string& program) {
  std::error_code error;
  std::array<char, PATH_MAX> buffer{};
  const fs::path path = fs::canonical(abi::search_path(program.c_str(), buffer), error);
  if (error)
    return survey.cannot(kEngine, program + " was not found", "check the name, or give its path");
  const std::optional<ElfFile> file = ElfFile::read(path);
  if (!file || path.filename().native().starts_with("python")) {
    return survey.cannot(
        kEngine,
        "unknown until it runs, since this is a script, an interpreter or no 64-bit program",
        "record it: lmprof follows what it loads and starts");
  }
  if (!check_loading(survey, path, *file, probe)) return;

  Modules modules;
  add_with_libraries(path, modules);
  const auto has_slot = [&](const char* symbol) {
    return std::ranges::any_of(modules, [&](const auto& entry) {
      return std::ranges::any_of(entry.second.slots, [&](const std::string& slot) {
        return without_prefix(slot) == symbol;
      });
    });
  };
  engines::ProgramFiles files{
      .name = path.filename(), .has_slot = has_slot, .mentions = [&](std::string_view text) {
        return mentions(path, text);
      }};
  if (file->machine == EM_AARCH64 ||
      sensors::is_present(probe.parent_path() / abi::kDisassemblerFile))
    files.symbol_names = symbol_names_of(path);
  for (const auto& [name, module] : modules) files.libraries.push_back(name);
  for (const engines::Engine& engine : engines::all()) {
    if (engine.examine == nullptr) continue;
    if (const std::optional<engines::Outlook> outlook = engine.examine(files))
      return add_outlook(survey, *outlook);
  }
  survey.cannot(kEngine, "none is linked to it",
                "record it: an engine that it loads later is seen, and so is GPU work");
}

}  // namespace lmprof::record

// Takes libFuzzer's place: tries each file of a folder once.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "fuzz/input.h"

int main(int count, char** arguments) try {
  using namespace lmprof::fuzz;
  require(count == 2, "the one argument is a folder of cases");
  require(!std::filesystem::is_empty(arguments[1]), "there are cases");
  for (const auto& entry : std::filesystem::directory_iterator(arguments[1])) {
    std::cerr << entry.path().string() << '\n';
    std::ostringstream bytes;
    bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    try_input(bytes.str());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

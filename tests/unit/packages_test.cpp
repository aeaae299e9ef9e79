#include "probe/engines/ggml/packages.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "unit/scratch_trace.h"

namespace lmprof::probe::ggml {
namespace {

class PackagesTest : public ::testing::Test {
 protected:
  ~PackagesTest() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories((root / path).parent_path());
    std::ofstream(root / path) << text;
  }

  std::string package_of(const std::string& path, const Package& package,
                         const std::string& content = "12345") const {
    write(path, content);
    return find_package((root / path).c_str(), package).data();
  }

  testing::ScratchFile unique;
  std::filesystem::path root = unique.path() + "-packages";
};

TEST_F(PackagesTest, PipsNameIsOnlyForTheFilesThatItLists) {
  const Package wheel{kPip, "llama_cpp_python-", "wheel"};
  write("llama_cpp_python-0.3.1.dist-info/RECORD", "llama_cpp/lib/libllama.so,sha256=x,5\r\n");
  write("llama_cpp_python-0.9.9.tar.gz", "");
  write("llama_cpp_python-0.8.0/README.md", "");
  EXPECT_EQ(package_of("llama_cpp/lib/libllama.so", wheel), "wheel 0.3.1");
  EXPECT_EQ(package_of("build/bin/libllama.so", wheel), "");
  EXPECT_EQ(package_of("cpp/lib/libllama.so", wheel), "");
  EXPECT_EQ(package_of("llama_cpp/lib/libllama.so", wheel, "one's own build"), "");
}

TEST_F(PackagesTest, CondasNameIsOnlyForTheFilesThatItLists) {
  const Package conda{kConda, "llama.cpp-", "conda"};
  write("conda-meta/llama.cpp-9222-cpu_0.json",
        R"({"paths": [{"_path": "lib/libllama.so.0", "size_in_bytes": 5}]})");
  EXPECT_EQ(package_of("bin/../lib/libllama.so.0", conda), "conda 9222");
  EXPECT_EQ(package_of("lib/libllama.so", conda), "");
  EXPECT_EQ(package_of("own/libllama.so.0", conda), "");
}

}  // namespace
}  // namespace lmprof::probe::ggml

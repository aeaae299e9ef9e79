// The little of SQLite that writing a new database takes.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>

#include "analysis/summary.h"

struct sqlite3;
struct sqlite3_stmt;

namespace lmprof::exporters {

class SqliteDatabase {
 public:
  explicit SqliteDatabase(const std::filesystem::path& path);

  void run(const char* statements);
  // Values are bound, never spliced into the statement. Invalid UTF-8 is replaced.
  void insert(std::string_view table, std::initializer_list<analysis::Value> row);

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  sqlite3_stmt* insertion_into(std::string_view table, std::size_t columns);
  void check(int status) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, Statement, std::less<>> insertions_;
};

}  // namespace lmprof::exporters

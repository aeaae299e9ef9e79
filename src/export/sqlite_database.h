// Creates a SQLite database, and fills its tables with rows that a schema describes.
#pragma once

#include <filesystem>
#include <map>
#include <memory>

#include "schema/schema.h"

struct sqlite3;
struct sqlite3_stmt;

namespace lmprof::exporters {

class SqliteDatabase {
 public:
  explicit SqliteDatabase(const std::filesystem::path& path);

  void run(const char* statements);
  // The table must outlive the database.
  void create(const schema::AnyRelation& table);
  // Values are bound, never spliced into the statement. Invalid UTF-8 is replaced.
  template <class Row>
  void insert(const schema::Relation<Row>& table, const Row& row) {
    insert_at(table, &row);
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  void insert_at(const schema::AnyRelation& table, const void* row);
  void check(int status) const;

  std::filesystem::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<const schema::AnyRelation*, Statement> insertions_;
};

}  // namespace lmprof::exporters

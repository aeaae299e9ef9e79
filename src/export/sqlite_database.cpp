// Builds SQL statements from a table's schema, and binds each row to a prepared INSERT.
#include "export/sqlite_database.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sqlite3.h>

#include <algorithm>

#include "export/valid_utf8.h"

namespace lmprof::exporters {
namespace {

using schema::Json;

int bind_value(sqlite3_stmt* statement, int column, const Json& value) {
  if (value.is_number_float()) return sqlite3_bind_double(statement, column, value.get<double>());
  if (value.is_number()) return sqlite3_bind_int64(statement, column, value.get<std::int64_t>());
  if (value.is_boolean()) return sqlite3_bind_int(statement, column, value.get<bool>() ? 1 : 0);
  if (!value.is_string()) return sqlite3_bind_null(statement, column);
  // SQLite would store invalid UTF-8, but its clients refuse to read it.
  const std::string valid = valid_utf8(value.get_ref<const std::string&>());
  return sqlite3_bind_text64(statement, column, valid.data(), valid.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
}

const char* sql_type(schema::Type type) {
  if (type == schema::Type::kAny) return "";
  if (type == schema::Type::kText) return "TEXT";
  return type == schema::Type::kReal ? "REAL" : "INTEGER";
}

}  // namespace

SqliteDatabase::SqliteDatabase(const std::filesystem::path& path)
    : path_(path), connection_(nullptr, sqlite3_close) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &opened,
                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(opened);
  check(status);
}

void SqliteDatabase::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_DONE) return;
  throw std::runtime_error(
      "can't build the database in " + path_.string() + ": " + sqlite3_errmsg(connection_.get()) +
      (status == SQLITE_FULL || status == SQLITE_IOERR ? ". Set TMPDIR to a folder with more room."
                                                       : "."));
}

void SqliteDatabase::run(const char* statements) {
  check(sqlite3_exec(connection_.get(), statements, nullptr, nullptr, nullptr));
}

void SqliteDatabase::create(const schema::AnyRelation& table) {
  std::vector<std::string> columns;
  columns.reserve(table.fields.size());
  for (const schema::Field& field : table.fields) {
    columns.push_back(fmt::format("{} {} {}", field.column.key, sql_type(field.unit.type),
                                  field.unit.sql_constraint));
  }
  run(fmt::format("CREATE TABLE {} ({})", table.name, fmt::join(columns, ", ")).c_str());

  const std::string insertion = fmt::format("INSERT INTO {} VALUES ({})", table.name,
                                            fmt::join(std::string(columns.size(), '?'), ", "));
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), insertion.c_str(), -1, &statement, nullptr));
  insertions_.emplace(&table, Statement(statement, sqlite3_finalize));
}

void SqliteDatabase::insert_at(const schema::AnyRelation& table, const void* row) {
  sqlite3_stmt* statement = insertions_.at(&table).get();
  int column = 0;
  for (const schema::Field& field : table.fields)
    check(bind_value(statement, ++column, field.read(row)));
  check(sqlite3_step(statement));
  check(sqlite3_reset(statement));
}

}  // namespace lmprof::exporters

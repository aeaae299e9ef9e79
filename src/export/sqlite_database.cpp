#include "export/sqlite_database.h"

#include <nlohmann/json.hpp>
#include <sqlite3.h>

#include <algorithm>

namespace lmprof::exporters {
namespace {

// SQLite would store any bytes, but its clients refuse to read them.
std::string valid_utf8(const std::string& text) {
  if (std::none_of(text.begin(), text.end(), [](char byte) { return (byte & 0x80) != 0; }))
    return text;
  using nlohmann::json;
  return json::parse(json(text).dump(-1, ' ', false, json::error_handler_t::replace))
      .get<std::string>();
}

int bind_value(sqlite3_stmt* statement, int column, const analysis::Value& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value))
    return sqlite3_bind_int64(statement, column, *integer);
  if (const auto* number = std::get_if<double>(&value))
    return sqlite3_bind_double(statement, column, *number);
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return sqlite3_bind_null(statement, column);
  const std::string valid = valid_utf8(*text);
  return sqlite3_bind_text64(statement, column, valid.data(), valid.size(), SQLITE_TRANSIENT,
                             SQLITE_UTF8);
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
  throw std::runtime_error("can't build the database in " + path_.string() + ": " +
                           sqlite3_errmsg(connection_.get()) +
                           ". Set TMPDIR to a folder with more room.");
}

void SqliteDatabase::run(const char* statements) {
  check(sqlite3_exec(connection_.get(), statements, nullptr, nullptr, nullptr));
}

sqlite3_stmt* SqliteDatabase::insertion_into(std::string_view table, std::size_t columns) {
  if (const auto found = insertions_.find(table); found != insertions_.end())
    return found->second.get();
  std::string text = "INSERT INTO " + std::string(table) + " VALUES (?";
  for (std::size_t column = 1; column < columns; ++column) text += ", ?";
  text += ")";
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), text.c_str(), -1, &statement, nullptr));
  insertions_.emplace(table, Statement(statement, sqlite3_finalize));
  return statement;
}

void SqliteDatabase::insert(std::string_view table, std::initializer_list<analysis::Value> row) {
  sqlite3_stmt* statement = insertion_into(table, row.size());
  int column = 0;
  for (const analysis::Value& value : row) check(bind_value(statement, ++column, value));
  check(sqlite3_step(statement));
  check(sqlite3_reset(statement));
}

}  // namespace lmprof::exporters

// How the columns of a result are declared. A Schema<Row> lists the columns of one struct: for
// each, its key, title, unit, meaning and getter. Output formats loop over that list.
#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "analysis/table.h"
#include "schema/json.h"

namespace lmprof::schema {

using analysis::ColumnKind;

// Nested values appear in JSON only, since a table has no cell for them.
enum class Type { kText, kInteger, kReal, kFlag, kAny, kNested };

struct Unit {
  const char* name;  // as the manual prints it
  Type type;
  ColumnKind kind = ColumnKind::kText;  // how a table for people writes it
  const char* sql_constraint = "";
};

inline constexpr Unit kText{"text", Type::kText};
inline constexpr Unit kFlag{"flag", Type::kFlag, ColumnKind::kFlag};
inline constexpr Unit kInteger{"integer", Type::kInteger, ColumnKind::kInteger};
inline constexpr Unit kNumber{"number", Type::kReal, ColumnKind::kNumber};
inline constexpr Unit kMs{"ms", Type::kReal, ColumnKind::kMilliseconds};
inline constexpr Unit kNs{"ns", Type::kInteger, ColumnKind::kInteger};
inline constexpr Unit kPercent{"%", Type::kReal, ColumnKind::kPercent};
inline constexpr Unit kBytes{"bytes", Type::kInteger, ColumnKind::kBytes};
inline constexpr Unit kEstimatedBytes{"bytes", Type::kReal, ColumnKind::kNumber};
inline constexpr Unit kJoules{"J", Type::kReal, ColumnKind::kNumber};
inline constexpr Unit kWatts{"W", Type::kReal, ColumnKind::kNumber};
inline constexpr Unit kMegahertz{"MHz", Type::kReal, ColumnKind::kNumber};
inline constexpr Unit kCelsius{"°C", Type::kReal, ColumnKind::kNumber};
inline constexpr Unit kTokenRate{"tokens/s", Type::kReal, ColumnKind::kRate};
inline constexpr Unit kByteRate{"GB/s", Type::kReal, ColumnKind::kRate};
inline constexpr Unit kFlopRate{"GFLOP/s", Type::kReal, ColumnKind::kRate};
inline constexpr Unit kList{"list", Type::kNested};
inline constexpr Unit kObject{"object", Type::kNested};

// Reads a column from a row. Hundreds of subclasses compile much faster than as many
// std::functions.
struct Getter {
  virtual ~Getter() = default;
  virtual Json read(const void* row) const = 0;
};

// One declared column. The row's type is erased, so that formats need not be templates.
struct Field {
  // Reads this column from `row`. Gives null where the value is unknown.
  Json read(const void* row) const;

  analysis::Column column;
  Unit unit;
  std::shared_ptr<const Getter> getter;
  std::vector<Field> members;  // the fields of a nested object, or of each item of a list
};
using Fields = std::vector<Field>;

// Wraps a getter's result. If `is_present` is false, a JSON object omits the key and a table's cell
// is empty.
Json present_if(bool is_present, Json value);

// A schema without the type of its rows.
class AnySchema {
 public:
  const Fields& fields() const { return fields_; }
  // The fields that are not nested, which are the columns of a table.
  Fields flat_fields() const;
  // A table with those columns and no rows.
  analysis::Table empty_table() const;

 protected:
  // Adds fields at the end. A key that the schema already has keeps its first declaration and
  // place.
  void append(const Fields& more);
  Fields pick(std::initializer_list<std::string_view> keys) const;
  Json object_at(const void* row) const;
  std::vector<analysis::Value> cells_at(const void* row) const;

 private:
  Fields fields_;
};

using Locator = std::function<const void*(const void* row)>;

// The functions behind Declaration. They are not templates, which keeps the build short.
Fields one_field(const char* key, const char* title, const Unit& unit, const char* meaning,
                 std::unique_ptr<const Getter> getter, const AnySchema* members = nullptr);
// The fields of `part`, changed to read from the part of a larger row that `locate` points to.
Fields relocated(const AnySchema& part, const Locator& locate);

template <class Row, class Get>
decltype(auto) apply_getter(const Get& get, const void* row) {
  const Row& typed = *static_cast<const Row*>(row);
  if constexpr (std::is_member_object_pointer_v<Get>) {
    return typed.*get;
  } else if constexpr (std::is_member_function_pointer_v<Get>) {
    return (typed.*get)();
  } else {
    return get(typed);
  }
}

// Converts what a getter gives for a column that is not nested.
struct PlainValue {
  static Json json(const analysis::Value& value) { return json_of(value); }
  template <class T>
  static Json json(const std::optional<T>& value) {
    return or_null(value);
  }
  template <class T>
  static Json json(const T& value) {
    return Json(value);
  }
};

template <class Row, class Get, class Converter>
struct TypedGetter final : Getter {
  TypedGetter(const Get& its_get, const Converter& its_converter)
      : get(its_get), converter(its_converter) {}
  Json read(const void* row) const override { return converter.json(apply_getter<Row>(get, row)); }

  Get get;
  Converter converter;
};

template <class Row>
class Schema;

// One entry of a Schema<Row>. `get` is a member of Row, or a function that takes a Row.
template <class Row>
struct Declaration {
  // A column that every format shows.
  template <class Get>
  Declaration(const char* key, const char* title, const Unit& unit, Get get, const char* meaning)
      : fields(one_field(key, title, unit, meaning, getter_for(get, PlainValue()))) {}

  // A column without a title, which text, Markdown and HTML tables leave out.
  template <class Get>
  Declaration(const char* key, const Unit& unit, Get get, const char* meaning)
      : Declaration(key, "", unit, get, meaning) {}

  // A nested object or list. `get` gives anything that Schema<Part>::json takes.
  template <class Part, class Get>
  Declaration(const char* key, const Schema<Part>& part, Get get, const char* meaning) {
    using Result = std::decay_t<decltype(apply_getter<Row>(get, nullptr))>;
    constexpr bool kIsList = requires(Result items) { items.size(); };
    const Unit& unit = kIsList && !std::is_same_v<Result, Json> ? kList : kObject;
    fields = one_field(key, "", unit, meaning, getter_for(get, part), &part);
  }

  // All columns of a struct within the row, flattened into the row's own. `get` gives a reference
  // to that struct.
  template <class Part, class Get>
  Declaration(const Schema<Part>& part, Get get)
      : fields(relocated(part, [get](const void* row) -> const void* {
          const Part* located = &apply_getter<Row>(get, row);
          return located;
        })) {}

  // All columns of another schema of the same row.
  Declaration(const Schema<Row>& other) : fields(other.fields()) {}

  Fields fields;

 private:
  template <class Get, class Converter>
  static std::unique_ptr<const Getter> getter_for(const Get& get, const Converter& converter) {
    const Getter* getter = new TypedGetter<Row, Get, Converter>(get, converter);
    return std::unique_ptr<const Getter>(getter);  // make_unique would add a type for each getter
  }
};

template <class Row>
class Schema : public AnySchema {
 public:
  Schema(std::initializer_list<Declaration<Row>> declarations = {}) {
    for (const Declaration<Row>& declaration : declarations) append(declaration.fields);
  }

  // A schema with only the columns that `keys` names, in that order.
  Schema only(std::initializer_list<std::string_view> keys) const {
    Schema some;
    some.append(pick(keys));
    return some;
  }

  // Gives an object for a row and a list for a container of rows. An empty optional or a null
  // pointer gives null.
  template <class Rows>
  Json json(const Rows& rows) const {
    if constexpr (std::is_same_v<Rows, Row>) {
      return object_at(&rows);
    } else if constexpr (std::is_same_v<Rows, Json>) {
      return rows;
    } else if constexpr (requires { *rows; }) {
      return rows ? json(*rows) : Json();
    } else {
      Json list = Json::array();
      for (const Row& row : rows) list.push_back(object_at(&row));
      return list;
    }
  }

  std::vector<analysis::Value> cells(const Row& row) const { return cells_at(&row); }

  analysis::Table table(const std::vector<Row>& rows) const {
    analysis::Table result = empty_table();
    for (const Row& row : rows) result.rows.push_back(cells(row));
    return result;
  }
};

// The name and columns of one table of an export.
struct AnyRelation {
  const char* name;
  const char* row_is;  // completes the manual's sentence "A row for each ..."
  Fields fields;       // none is nested
};
template <class Row>
struct Relation : AnyRelation {
  Relation(const char* its_name, const char* its_row_is, const Schema<Row>& schema)
      : AnyRelation{its_name, its_row_is, schema.flat_fields()} {}
};

}  // namespace lmprof::schema

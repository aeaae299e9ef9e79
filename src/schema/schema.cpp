// The part of Schema that needs no templates: picks fields, and reads rows into JSON or table
// cells.
#include "schema/schema.h"

#include <algorithm>
#include <stdexcept>

namespace lmprof::schema {
namespace {

using analysis::Value;

Value cell_of(const Json& value) {
  if (value.is_string()) return analysis::cell(value.get_ref<const std::string&>());
  if (value.is_number_float()) return value.get<double>();
  if (value.is_boolean()) return std::int64_t{value.get<bool>()};
  return value.is_number() ? Value(value.get<std::int64_t>()) : Value();
}

struct RelocatedGetter final : Getter {
  RelocatedGetter(Locator its_locate, std::shared_ptr<const Getter> its_of_part)
      : locate(std::move(its_locate)), of_part(std::move(its_of_part)) {}
  Json read(const void* row) const override { return of_part->read(locate(row)); }

  Locator locate;
  std::shared_ptr<const Getter> of_part;
};

const Field* find_field(const Fields& fields, std::string_view key) {
  const auto found =
      std::ranges::find_if(fields, [&](const Field& field) { return field.column.key == key; });
  return found != fields.end() ? &*found : nullptr;
}

}  // namespace

Json json_of(const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  const auto* number = std::get_if<double>(&value);
  return number != nullptr ? Json(*number) : Json();
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Fields one_field(const char* key, const char* title, const Unit& unit, const char* meaning,
                 std::unique_ptr<const Getter> getter, const AnySchema* members) {
  return {{{key, title, unit.kind, unit.name, meaning},
           unit,
           std::move(getter),
           members != nullptr ? members->fields() : Fields()}};
}

Json Field::read(const void* row) const {
  Json value = getter->read(row);
  return value.is_discarded() ? Json() : std::move(value);
}

Json present_if(bool is_present, Json value) {
  return is_present ? std::move(value) : Json(Json::value_t::discarded);
}

Fields relocated(const AnySchema& part, const Locator& locate) {
  Fields fields = part.fields();
  for (Field& field : fields)
    field.getter = std::make_shared<RelocatedGetter>(locate, field.getter);
  return fields;
}

void AnySchema::append(const Fields& more) {
  for (const Field& field : more) {
    if (find_field(fields_, field.column.key) == nullptr) fields_.push_back(field);
  }
}

Fields AnySchema::pick(std::initializer_list<std::string_view> keys) const {
  Fields picked;
  for (const std::string_view key : keys) {
    const Field* field = find_field(fields_, key);
    if (field == nullptr) throw std::logic_error("no column " + std::string(key));
    picked.push_back(*field);
  }
  return picked;
}

Fields AnySchema::flat_fields() const {
  Fields flat = fields_;
  std::erase_if(flat, [](const Field& field) { return field.unit.type == Type::kNested; });
  return flat;
}

analysis::Table AnySchema::empty_table() const {
  analysis::Table table;
  for (const Field& field : flat_fields()) table.columns.push_back(field.column);
  return table;
}

Json AnySchema::object_at(const void* row) const {
  Json object = Json::object();
  // Growing the object would copy its members, and those can be large.
  object.get_ref<Json::object_t&>().reserve(fields_.size());
  for (const Field& field : fields_) {
    if (Json value = field.getter->read(row); !value.is_discarded())
      object[field.column.key] = std::move(value);
  }
  return object;
}

std::vector<Value> AnySchema::cells_at(const void* row) const {
  std::vector<Value> cells;
  cells.reserve(fields_.size());
  for (const Field& field : fields_) {
    if (field.unit.type != Type::kNested) cells.push_back(cell_of(field.read(row)));
  }
  return cells;
}

}  // namespace lmprof::schema

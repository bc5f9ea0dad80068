#include "core/text/json.h"

#include "core/text/rapidjson_config.h"
// The configuration must come first.
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include "kernels/base/error.h"

namespace tn {
namespace {

using rapidjson::SizeType;

// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): this is how RapidJSON calls a handler.
class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  Json TakeRoot() { return std::move(holder_.items.front()); }

  bool Null() { return Add(Json::Kind::kNull, ""); }
  bool Bool(bool value) { return Add(Json::Kind::kBool, value ? "true" : "false"); }
  bool RawNumber(const char* text, SizeType length, bool /*copy*/) { return Add(Json::Kind::kNumber, {text, length}); }
  bool String(const char* text, SizeType length, bool /*copy*/) { return Add(Json::Kind::kString, {text, length}); }
  bool Key(const char* text, SizeType length, bool /*copy*/) {
    key_.assign(text, length);
    return true;
  }
  bool StartObject() { return Open(Json::Kind::kObject); }
  bool StartArray() { return Open(Json::Kind::kArray); }
  bool EndObject(SizeType /*count*/) { return Close(); }
  bool EndArray(SizeType /*count*/) { return Close(); }

 private:
  bool Add(Json::Kind kind, std::string_view text) {
    open_.back()->items.push_back({kind, std::exchange(key_, {}), std::string(text), {}});
    return true;
  }

  // Only the innermost container grows, so the pointers to those around it stay valid.
  bool Open(Json::Kind kind) {
    Add(kind, "");
    open_.push_back(&open_.back()->items.back());
    return open_.size() <= kDeepestJson + 1;
  }

  bool Close() {
    open_.pop_back();
    return true;
  }

  Json holder_;
  std::vector<Json*> open_{&holder_};
  std::string key_;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

}  // namespace

const Json* Json::Find(std::string_view name) const {
  if (kind != Kind::kObject) return nullptr;
  const auto found = std::find_if(items.begin(), items.end(), [&](const Json& item) { return item.key == name; });
  return found == items.end() ? nullptr : &*found;
}

Json ParseJson(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    Fail(ErrorCode::kBadFile, {"it is UTF-16; save it as UTF-8"});
  rapidjson::MemoryStream stream(text.data(), text.size());
  TreeBuilder builder;
  const rapidjson::ParseResult result =
      rapidjson::Reader().Parse<rapidjson::kParseNumbersAsStringsFlag>(stream, builder);
  if (!result.IsError()) return builder.TakeRoot();
  const std::string_view before = text.substr(0, result.Offset());
  const int64_t line = 1 + std::count(before.begin(), before.end(), '\n');
  if (result.Code() == rapidjson::kParseErrorTermination) {
    Fail(ErrorCode::kBadFile, {"its JSON is nested more than ", kDeepestJson, " deep at line ", line});
  }
  Fail(ErrorCode::kBadFile,
       {"it is not valid JSON at line ", line, before.size() == text.size() ? ", where it ends: " : ": ",
        rapidjson::GetParseError_En(result.Code())});
}

}  // namespace tn

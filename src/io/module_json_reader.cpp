// Builds a module from its description.
#include <fmt/format.h>
#include <algorithm>
#include <map>

#include <nlohmann/json.hpp>
#include <sstream>

#include "graph/graph.h"
#include "graph/operator.h"
#include "io/json_scan.h"
#include "io/module_json.h"
#include "nn/checkpoint.h"
#include "os/json_locale.h"

namespace tenon::io {
namespace {

// Refuses a repeated key. The parser would drop the first value, and dropping one allocates.
template <class Key, class Value, class... Rest>
struct UniqueMembers : std::map<Key, Value, Rest...> {
  using std::map<Key, Value, Rest...>::map;
  Value& operator[](const Key& key) {
    const auto [place, is_new] = this->try_emplace(key);
    TN_REQUIRE(is_new, kFormat, "the key '{:.200}' is given twice", key);
    return place->second;
  }
};

using Json = nlohmann::basic_json<UniqueMembers>;
using nn::Module;
using AttributeForm = graph::Attribute::Form;

// Each level of modules takes two of JSON.
constexpr size_t kMaxDescriptionNesting = size_t{4} * nn::kMaxDepth;
constexpr size_t kMaxDescriptionValues = 8'000'000;
constexpr int64_t kMaxPathBytes = int64_t{256} << 20;

// Empties itself from the leaves up, because destroying a full container allocates.
class Document {
 public:
  Document() = default;
  Document(const Document&) = delete;
  Document& operator=(const Document&) = delete;
  ~Document() { dismantle(*root_); }

  const Json& parse(std::string_view text, const char* what = "the description") {
    const os::JsonLocale locale;
    // A tree takes far more memory than its text, so the limits are checked without one.
    size_t values = 0;
    scan_json(text, what, kMaxDescriptionNesting, [&](JsonPath, const JsonValue&) {
      TN_REQUIRE(++values <= kMaxDescriptionValues, kLimit, "{} has more than {} values", what,
                 kMaxDescriptionValues);
    });
    std::istringstream stream{std::string(text)};
    stream >> *root_;
    return *root_;
  }

 private:
  static void dismantle(Json& value) noexcept {
    if (auto* items = value.get_ptr<Json::array_t*>()) {
      for (Json& item : *items) dismantle(item);
      items->clear();
    } else if (auto* members = value.get_ptr<Json::object_t*>()) {
      for (auto& member : *members) dismantle(member.second);
      members->clear();
    }
  }

  std::unique_ptr<Json> root_ = std::make_unique<Json>();
};

void require_kind(bool fits, const Json& value, std::string_view key, const char* expected) {
  TN_REQUIRE(fits, kFormat, "expected {} for {}, got {}", expected, key, value.type_name());
}

const std::string& string_of(const Json& value, std::string_view key) {
  require_kind(value.is_string(), value, key, "a string");
  const auto& text = value.get_ref<const std::string&>();
  TN_REQUIRE(text.find('\0') == text.npos, kFormat, "{} holds a zero byte", key);
  return text;
}

const Json::array_t& array_of(const Json& value, std::string_view key) {
  require_kind(value.is_array(), value, key, "an array");
  return value.get_ref<const Json::array_t&>();
}

const Json::object_t& object_of(const Json& value, std::string_view key) {
  require_kind(value.is_object(), value, key, "an object");
  return value.get_ref<const Json::object_t&>();
}

bool is_special_number(std::string_view text) {
  return text == "nan" || text == "inf" || text == "-inf";
}

// Stores `value` in an option's field.
struct ValueReader {
  const Json& value;
  std::string_view key;

  void operator()(bool* field) const {
    require_kind(value.is_boolean(), value, key, "true or false");
    *field = value.get<bool>();
  }
  void operator()(int64_t* field) const {
    const bool too_large = value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX;
    require_kind(value.is_number_integer() && !too_large, value, key, "a 64-bit integer");
    *field = value.get<int64_t>();
  }
  void operator()(double* field) const {
    const std::string text = value.is_string() ? string_of(value, key) : "";
    const bool is_special = is_special_number(text);
    require_kind(value.is_number() || is_special, value, key, "a number");
    *field = is_special ? std::stod(text) : value.get<double>();
  }
  template <class T>
  void operator()(std::optional<T>* field) const {
    field->reset();
    if (!value.is_null()) (*this)(&field->emplace());
  }
  void operator()(Dims* field) const {
    read_list(*field);
    TN_REQUIRE(std::ranges::all_of(*field, known), kFormat, "{} holds a value out of range", key);
  }
  void operator()(std::vector<double>* field) const { read_list(*field); }
  void operator()(const nn::Expanding& list) const { (*this)(list.values); }
  void operator()(const nn::Choice& choice) const {
    const std::string& name = string_of(value, key);
    const auto found = std::ranges::find_if(choice.names, [&](const char* n) { return name == n; });
    TN_REQUIRE(found != choice.names.end(), kFormat, "{} has the unknown value '{}'; it may be {}",
               key, name, fmt::join(choice.names, ", "));
    *choice.value = static_cast<int32_t>(found - choice.names.begin());
  }

  // One value stands for a list of one, and null for an empty list.
  template <class List>
  void read_list(List& list) const {
    list.clear();
    if (value.is_null()) return;
    for (const Json& item : value.is_array() ? array_of(value, key) : std::span(&value, 1)) {
      list.push_back({});
      ValueReader{item, key}(&list.back());
    }
  }
};

// An object that may have only the given keys.
class Record {
 public:
  Record(const Json& value, const char* what, std::initializer_list<std::string_view> keys)
      : members_(object_of(value, what)), what_(what) {
    for (const auto& member : members_) {
      TN_REQUIRE(std::ranges::count(keys, member.first) > 0, kFormat,
                 "{} has the unknown key '{}'; it may have {}", what, member.first,
                 fmt::join(keys, ", "));
    }
  }

  // No key is ever ignored, so that a later release can give it a meaning.
  void refuse(std::string_view kind, std::initializer_list<const char*> keys) const {
    for (const char* key : keys) TN_REQUIRE(!find(key), kFormat, "{} takes no key '{}'", kind, key);
  }
  void refuse_all_beside(std::string_view key) const {
    for (const auto& member : members_) {
      TN_REQUIRE(member.first == key || member.first == "name" || member.first == "persistent",
                 kFormat, "an entry with {} takes no key '{}'", key, member.first);
    }
  }

  const Json* find(const char* key) const {
    const auto found = members_.find(key);
    return found == members_.end() ? nullptr : &found->second;
  }
  const std::string& text(const char* key) const {
    TN_REQUIRE(find(key), kFormat, "{} has no {}", what_, key);
    return string_of(*find(key), key);
  }
  std::span<const Json> items(const char* key) const {
    return find(key) ? array_of(*find(key), key) : std::span<const Json>();
  }
  std::vector<std::string> texts(const char* key) const {
    std::vector<std::string> list;
    for (const Json& item : items(key)) list.push_back(string_of(item, key));
    return list;
  }
  template <class T>
  T get(const char* key, T fallback) const {
    if (const Json* value = find(key)) ValueReader{*value, key}(&fallback);
    return fallback;
  }

 private:
  const Json::object_t& members_;
  const char* what_;
};

Record module_record(const Json& value) {
  return {value,
          "a module",
          {"name", "id", "same_as", "type", "class", "options", "serializable", "training",
           "metadata", "parameters", "buffers", "children", "steps", "outputs"}};
}

Scalar number_of(const Json& value, std::string_view key) {
  const auto read = [&](auto number) {
    ValueReader{value, key}(&number);
    return Scalar(number);
  };
  return value.is_number_integer() ? read(int64_t{0}) : read(0.0);
}

graph::Attribute attribute_of(const std::string& key, const Json& value) {
  if (value.is_boolean()) return {key, AttributeForm::kFlag, {value.get<bool>() ? 1 : 0}};
  if (value.is_object()) {
    return {
        key, AttributeForm::kReference, {}, Record(value, "an attribute", {"from"}).text("from")};
  }
  if (value.is_string() && !is_special_number(string_of(value, key))) {
    return {key, AttributeForm::kText, {}, string_of(value, key)};
  }
  if (!value.is_array()) return {key, AttributeForm::kNumber, {number_of(value, key)}};
  graph::Attribute list{key, AttributeForm::kNumbers};
  for (const Json& item : array_of(value, key)) list.numbers.push_back(number_of(item, key));
  return list;
}

std::vector<graph::Attribute> attributes_of(const Json& object) {
  std::vector<graph::Attribute> attributes;
  for (const auto& [key, value] : object_of(object, "attributes")) {
    attributes.push_back(attribute_of(key, value));
  }
  return attributes;
}

Ref<Module> new_graph(const Record& record) {
  auto graph = make<graph::Graph>();
  for (const Json& item : record.items("steps")) {
    const Record entry(item, "a step", {"name", "op", "path", "inputs", "attributes"});
    graph::Step step{entry.text("name"), entry.text("op"), entry.texts("inputs")};
    if (entry.find("path")) step.path = entry.text("path");
    if (entry.find("attributes")) step.attributes = attributes_of(*entry.find("attributes"));
    graph->add_step(std::move(step));
  }
  for (const Json& item : record.items("outputs")) {
    const Record entry(item, "an output", {"name", "from"});
    graph->add_outputs({{entry.find("name") ? entry.text("name") : "", entry.text("from")}});
  }
  return graph;
}

// As its constructor leaves it.
Ref<Module> new_module(const Record& record) {
  const std::string& type = record.text("type");
  TN_REQUIRE(type != kUserType, kUnimplemented,
             "{} is a user's module, whose code no description holds; build the model in code, and "
             "load its weights",
             record.text("class"));
  if (type == kGroupType)
    return make<nn::Group>(record.find("class") ? record.text("class") : type);
  if (nn::Group::is_built_in(type)) return make<nn::Group>(type);
  if (type == nn::Sequential::kType) return make<nn::Sequential>();
  if (type == nn::ModuleList::kType) return make<nn::ModuleList>();
  if (type == nn::ModuleDict::kType) return make<nn::ModuleDict>();
  if (type == graph::Graph::kType) return new_graph(record);
  const nn::ModuleFactory::Build build = nn::ModuleFactory::find(type);
  TN_REQUIRE(build, kUnimplemented, "this version of Tenon has no module of type '{}'", type);
  return build(type, [&](nn::Options& options) {
    if (!record.find("options")) return;
    for (const auto& [key, value] : object_of(*record.find("options"), "options")) {
      std::visit(ValueReader{value, key}, options.field(key).value);
    }
  });
}

void refuse_keys_of_other_types(const Record& record, const Module& module) {
  const std::string& type = record.text("type");
  if (type != kGroupType) record.refuse(type, {"class"});
  if (type != graph::Graph::kType) record.refuse(type, {"steps", "outputs"});
  if (module.is_wrapper()) record.refuse(type, {"parameters", "buffers"});
  if (module.options() || !record.find("options")) return;
  const Json::object_t& options = object_of(*record.find("options"), "options");
  TN_REQUIRE(options.empty(), kFormat, "{} has no option {}", type, options.begin()->first);
}

class Builder {
 public:
  Ref<Module> build(const Record& record, const std::string& path, int level) {
    try {
      TN_REQUIRE(level <= nn::kMaxDepth, kLimit, "modules may nest at most {} deep", nn::kMaxDepth);
      if (record.find("same_as")) {
        const Shared& shared = recall(modules_, record);
        count(shared.extent, path);
        return shared.module;
      }
      const Extent before = total_;
      count({1}, path);
      const bool parent_trains = std::exchange(trains_, record.get("training", trains_));
      Ref<Module> module = record.text("type") == nn::Checkpoint::kType
                               ? build_checkpoint(record, path, level)
                               : build_plain(record, path, level);
      refuse_keys_of_other_types(record, *module);
      module->serializable = record.get("serializable", true);
      module->set_training(std::exchange(trains_, parent_trains));
      if (const Json* metadata = record.find("metadata")) {
        for (const auto& [key, value] : object_of(*metadata, "metadata")) {
          TN_REQUIRE(key.find('\0') == key.npos, kFormat,
                     "a key of the metadata holds a zero byte");
          module->metadata.emplace(key, string_of(value, key));
        }
      }
      Extent extent{total_.modules - before.modules, total_.tensors - before.tensors,
                    total_.path_bytes - before.path_bytes};
      extent.path_bytes -= (extent.modules + extent.tensors) * std::ssize(path);
      remember(modules_, record, {module, extent});
      return module;
    } catch (Error& error) {
      if (!error.located && !path.empty()) error.message = path + ": " + error.message;
      error.located = true;
      throw;
    }
  }

 private:
  template <class T>
  using ById = std::unordered_map<int64_t, T>;

  // The paths at and below a module. Sharing, and layers that build others, can make them far more
  // than the text spells out.
  struct Extent {
    int64_t modules = 0;
    int64_t tensors = 0;
    int64_t path_bytes = 0;
  };
  struct Shared {
    Ref<Module> module;
    Extent extent;
  };

  template <class T>
  static const T& recall(const ById<T>& known_things, const Record& record) {
    record.refuse_all_beside("same_as");
    const auto id = record.get<int64_t>("same_as", 0);
    const auto found = known_things.find(id);
    TN_REQUIRE(found != known_things.end(), kFormat,
               "same_as is {}, but nothing of that kind and id ends before it", id);
    return found->second;
  }

  template <class T>
  static void remember(ById<T>& known_things, const Record& record, const T& thing) {
    if (!record.find("id")) return;
    const auto id = record.get<int64_t>("id", 0);
    TN_REQUIRE(known_things.emplace(id, thing).second, kFormat, "the id {} is used twice", id);
  }

  void count(const Extent& extent, const std::string& prefix) {
    total_.modules += extent.modules;
    total_.tensors += extent.tensors;
    total_.path_bytes += extent.path_bytes + (extent.modules + extent.tensors) * std::ssize(prefix);
    TN_REQUIRE(std::max(total_.modules, total_.tensors) <= nn::kMaxPaths, kLimit,
               "the tree has more than {} paths", nn::kMaxPaths);
    TN_REQUIRE(total_.path_bytes <= kMaxPathBytes, kLimit,
               "the tree's paths take more than {} bytes together", kMaxPathBytes);
  }

  Ref<Module> build_checkpoint(const Record& record, const std::string& path, int level) {
    const std::span<const Json> children = record.items("children");
    TN_REQUIRE(children.size() == 1, kFormat, "a Checkpoint has one child, got {}",
               children.size());
    return make<nn::Checkpoint>(build(module_record(children[0]), path, level + 1));
  }

  // A table that the description lists takes the place of the constructor's.
  Ref<Module> build_plain(const Record& record, const std::string& path, int level) {
    Ref<Module> module = new_module(record);
    {
      const nn::Tree made(*module);
      count({made.path_count(*module) - 1, std::ssize(made.tensors())}, path);
      for (const Ref<Module>& member : made.modules()) member->set_training(trains_);
    }
    NamedTensors expected = module->own_parameters();
    expected.insert(expected.end(), module->own_buffers().begin(), module->own_buffers().end());
    const std::pair<const char*, bool> tables[] = {{"parameters", module->own_parameters().empty()},
                                                   {"buffers", module->own_buffers().empty()},
                                                   {"children", module->children().empty()}};
    module->set_tables(record.find("parameters") ? NamedTensors() : module->own_parameters(),
                       record.find("buffers") ? NamedTensors() : module->own_buffers(),
                       record.find("children") ? nn::NamedModules() : module->children());
    for (const Json& item : record.items("parameters"))
      add_tensor(*module, path, item, expected, true);
    for (const Json& item : record.items("buffers"))
      add_tensor(*module, path, item, expected, false);
    // A description leaves out an empty table, so the constructor's would come back in its place.
    for (const auto& [key, starts_empty] : tables) {
      TN_REQUIRE(starts_empty || !record.find(key) || !record.items(key).empty(), kFormat,
                 "the {} of {} may not be empty", key, module->type());
    }
    for (const Json& item : record.items("children")) {
      const Record child = module_record(item);
      const std::string name =
          child.find("name") ? child.text("name") : std::to_string(module->children().size());
      module->register_module(name, build(child, nn::join_path(path, name), level + 1));
    }
    for (const auto& [name, tensor] : expected) {
      const ops::Weight given = module->weight(name);
      ops::check_small_weight(given);
      TN_REQUIRE(!tensor || (given.values && given.sizes() == tensor.sizes()), kFormat,
                 "the options of {} call for a tensor '{}' of shape {}, got {}", module->type(),
                 name, tensor.shape_text(), given.values ? shape_text(given.sizes()) : "none");
    }
    return module;
  }

  void add_tensor(Module& module, const std::string& path, const Json& item,
                  const NamedTensors& blanks, bool trainable) {
    const Record record(item, "a tensor",
                        {"name", "id", "same_as", "dtype", "shape", "requires_grad", "persistent"});
    if (trainable) record.refuse("a parameter", {"persistent"});
    const std::string& name = record.text("name");
    const auto blank = std::ranges::find(blanks, name, &Named<Tensor>::name);
    if (blank == blanks.end()) count({0, 1, std::ssize(name)}, path);
    Tensor tensor;
    if (record.find("same_as")) {
      tensor = recall(tensors_, record);
    } else if (record.find("shape")) {
      const Dims sizes = record.get("shape", Dims());
      const DType dtype =
          record.find("dtype") ? graph::dtype_named(record.text("dtype")) : DType::kFloat32;
      const bool reusable = blank != blanks.end() && blank->value &&
                            blank->value.sizes() == sizes && blank->value.dtype() == dtype;
      tensor = reusable ? blank->value.detached() : Tensor::empty(sizes, dtype, default_device());
      tensor.set_requires_grad(record.get("requires_grad", trainable));
      remember(tensors_, record, tensor);
    } else {
      record.refuse("a tensor without a shape", {"id", "dtype", "requires_grad"});
    }
    if (trainable) {
      module.register_parameter(name, tensor, tensor && tensor.requires_grad());
    } else {
      module.register_buffer(name, tensor, record.get("persistent", true));
    }
  }

  ById<Shared> modules_;
  ById<Tensor> tensors_;
  Extent total_;
  // The mode of the module that is being built, which those below it inherit.
  bool trains_ = true;
};

}  // namespace

Ref<Module> build_module(std::string_view description) {
  require_description_size(description.size());
  Document document;
  try {
    return Builder().build(module_record(document.parse(description)), "", 1);
  } catch (Error& error) {
    // Whatever a constructor refuses is a fault of the text.
    if (error.code != Code::kLimit && error.code != Code::kOutOfMemory &&
        error.code != Code::kUnimplemented) {
      error.code = Code::kFormat;
    }
    throw;
  }
}

std::vector<graph::Attribute> parse_attributes(std::string_view text) {
  require_description_size(text.size());
  Document document;
  try {
    return attributes_of(document.parse(text, "attributes"));
  } catch (Error& error) {
    if (error.code == Code::kFormat) error.code = Code::kInvalidArgument;
    throw;
  }
}

}  // namespace tenon::io

#include "named_files.h"

#include <algorithm>

#include "os/path.h"
#include "text.h"

namespace tenon::cli {
namespace {

// An equals sign that follows no name is part of the path, if it is in a file or folder that
// exists.
bool is_plain_path(const std::string& text) {
  const size_t sign = text.find('=');
  if (sign == text.npos || text.starts_with('/') || text.starts_with("./")) return true;
  return os::status_of(text.substr(0, text.find_first_of(os::kSeparators, sign))).has_value();
}

}  // namespace

std::vector<NamedPath> named_paths(const std::vector<std::string>& texts,
                                   const std::vector<std::string>& names, const char* role) {
  std::vector<std::optional<std::string>> wanted(texts.size());
  std::vector<NamedPath> paths(texts.size());
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::string& text = texts[i];
    std::optional<std::string> name;
    for (const std::string& known : names) {
      if (text.starts_with(known + '=') && (!name || known.size() > name->size())) name = known;
    }
    if (!name && !is_plain_path(text)) name = text.substr(0, text.find('='));
    paths[i].path = name ? text.substr(name->size() + 1) : text;
    if (paths[i].path.empty()) throw WrongUsage(fmt::format("--{} {} names no file", role, text));
    wanted[i] = name;
  }
  const std::vector<size_t> places = assign(wanted, names, role);
  for (size_t i = 0; i < texts.size(); ++i) paths[i].place = places[i];
  return paths;
}

std::optional<AxisOrder> axis_order(const Model& model, const Arguments& arguments) {
  if (arguments.nifti_axes ||
      std::ranges::count(get(tn_module_metadata_keys, model.module), kAxisOrderKey) == 0)
    return arguments.nifti_axes;
  const std::string name = get(tn_module_get_metadata, model.module, kAxisOrderKey);
  const std::optional<AxisOrder> order = axis_order_named(name);
  if (!order)
    fail("{}: its {} is '{}', and not kji or ijk; give --nifti-axes", arguments.source,
         kAxisOrderKey, name);
  return order;
}

std::vector<InputFile> read_inputs(const Model& model, const Arguments& arguments,
                                   std::optional<AxisOrder> order) {
  const std::vector<NamedPath> paths = named_paths(arguments.inputs, model.input_names(), "input");
  std::vector<bool> given(model.inputs.size());
  for (const NamedPath& input : paths) given[input.place] = true;
  std::vector<std::string> missing;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i] && !model.inputs[i].optional) missing.push_back(model.inputs[i].name);
  }
  if (!missing.empty()) fail("the model also needs --input NAME=FILE for: {}", joined(missing));
  std::vector<InputFile> files(model.inputs.size());
  for (const NamedPath& input : paths) {
    InputFile file = read_input(input.path, order);
    for (const InputFile& other : files) {
      if (file.geometry && other.geometry)
        check(tn_volume_require_aligned(other.geometry->volume, file.geometry->volume));
    }
    files[input.place] = std::move(file);
  }
  return files;
}

}  // namespace tenon::cli

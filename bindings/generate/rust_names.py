"""Decides what each C declaration is called in the crate tenon, and where it lives."""

import re
from dataclasses import dataclass, replace

import text
from model import Api, Constant, Function, Kind, Role

SPELLINGS = {"dtype": "DType", "uint8": "UInt8", "uint16": "UInt16", "uint32": "UInt32",
             "uint64": "UInt64", "bfloat16": "BFloat16"}

# Lists and strings become Rust's own types.
COLLECTIONS = {
    "tn_string": "String", "tn_strings": "Vec<String>", "tn_ints": "Vec<i64>",
    "tn_doubles": "Vec<f64>", "tn_shapes": "Vec<Shape>", "tn_tensors": "Vec<Tensor>",
    "tn_modules": "Vec<Module>",
}
HAND_WRITTEN_TYPES = ("tn_error", "tn_mapping")
# Drop does their job.
UNBOUND_TYPES = ("tn_scope",)

# Where the hand-written layer has a function, its path there.
HAND_WRITTEN = {
    "tn_buffer_data": "Buffer::as_ptr",
    "tn_buffer_wrap": "Buffer::from_vec",
    "tn_code_name": "Code::name",
    "tn_dataset_create": "data::Dataset::from_fn",
    "tn_dtype_name": "DType::name",
    "tn_dtype_size": "DType::size",
    "tn_function_create": "Function::new",
    "tn_graph_create": "nn::Graph::new",
    "tn_memory_set_collector": "memory::set_collector",
    "tn_module_add_hook": "Module::add_hook",
    "tn_module_apply": "Module::apply",
    "tn_monitor_create": "Monitor::new",
    "tn_optimizer_step_with_closure": "optim::Optimizer::step_with_closure",
    "tn_tensor_add_hook": "Tensor::add_hook",
    "tn_tensor_map": "Tensor::map",
    "tn_user_module_create": "Module::custom",
    "tn_user_module_user": "Module::downcast_ref",
    "tn_user_module_set_reset": "Module::set_reset",
    "tn_user_module_set_shape_rule": "Module::set_shape_rule",
    "tn_version": "version",
}

RENAMED = {
    "tn_audio_decode": "decode_audio",
    "tn_audio_load": "load_audio",
    "tn_buffer_read": "read_bytes",
    "tn_buffer_write": "write_bytes",
    "tn_data_loader_options_create": "loader",
    "tn_device_default": "global",
    "tn_generator_default": "global",
    "tn_image_decode": "decode_image",
    "tn_image_load": "load_image",
    "tn_module_as": "require_type",
    "tn_module_clone": "deep_clone",
    "tn_module_type": "type_name",
    "tn_tensor_backward": "backward_with",
    "tn_tensor_clone": "deep_clone",
    "tn_tensor_create": "from_bytes",
    "tn_tensor_read": "read_bytes",
    "tn_tensor_write": "write_bytes",
    "tn_where": "where_cond",
}

# Options of a call, not of a layer or an optimizer. They start with `new`, not with a function.
CALL_OPTIONS = (
    "tn_attention_options_create", "tn_generation_options_create",
    "tn_sliding_window_options_create",
)

# A function with one of these prefixes goes, without it, to the module of that name.
PREFIX_MODULES = ("cuda", "init", "memory", "onnx", "segment")
HEADER_MODULES = {
    "autograd": "autograd", "data": "data", "lr_scheduler": "optim", "memory": "memory",
    "optimizer": "optim",
}


@dataclass(frozen=True)
class Place:
    """A Rust path. `module` is empty for the crate's root, and `type` for a free function."""

    module: str
    type: str
    name: str
    has_receiver: bool = False

    def __str__(self) -> str:
        return "::".join(part for part in (self.module, self.type, self.name) if part)


def type_name(c_name: str) -> str:
    return text.pascal_case(c_name, SPELLINGS)


def variant_name(constant: Constant) -> str:
    return text.pascal_case(constant.short_name, SPELLINGS)


def has_own_type(handle: str) -> bool:
    return handle not in (*COLLECTIONS, *HAND_WRITTEN_TYPES, *UNBOUND_TYPES)


def type_place(api: Api, c_name: str) -> Place:
    if c_name == "tn_optimizer":  # base.h declares it.
        return Place("optim", type_name(c_name), "")
    declared = api.handles.get(c_name) or api.enumerations.get(c_name)
    if declared and declared.header in ("data", "lr_scheduler", "optimizer"):
        return Place(HEADER_MODULES[declared.header], type_name(c_name), "")
    return Place("nn" if c_name in api.options else "", type_name(c_name), "")


def member(api: Api, owner: str, name: str, has_receiver: bool) -> Place:
    place = type_place(api, owner)
    return Place(place.module, place.type, name, has_receiver)


def method_name(api: Api, function: Function) -> str:
    name = re.sub(r"^create(_|$)", "", function.method) or "new"
    if function.owner in api.options:  # The builder's method has the field's bare name.
        return re.sub(r"^(set|clear)_", "", name)
    return name.removeprefix("get_") if len(function.arguments) == 1 else name


def free_place(api: Api, function: Function) -> Place:
    prefix, _, rest = function.method.partition("_")
    gives = [value.type for value in function.outputs]
    first = function.arguments[0] if function.arguments else None
    if prefix in PREFIX_MODULES:
        return Place(prefix, "", rest.removeprefix("get_"))
    if prefix == "graph":
        return Place("nn", "Graph", rest, True)
    if function.method.endswith("_create"):
        module = HEADER_MODULES.get(function.header, "nn")
        return Place(module, "", function.method.removesuffix("_create"))
    if first and first.kind is Kind.HANDLE and not first.array and not first.optional:
        return member(api, first.type, function.method.removeprefix("user_module_"), True)
    if function.header == "group":
        return member(api, "tn_group", rest, False)
    if gives == ["tn_tensor"] or (gives == ["tn_tensors"] and function.header != "autograd"):
        return Place("", "Tensor", function.method)
    return Place(HEADER_MODULES.get(function.header, ""), "", function.method)


def as_builder_method(function: Function) -> Function | None:
    """Gives `tn_x_create(subject, x_options)` with its options first, since they build it."""
    takes = [value.type.removesuffix("_options") + "_create" for value in function.arguments]
    if takes[1:] == [function.name]:
        return replace(function, arguments=function.arguments[::-1])
    return None


def default_place(api: Api, function: Function) -> Place:
    if method := as_builder_method(function):
        return member(api, method.arguments[0].type, "build", True)
    for family in api.options.values():
        module = type_place(api, family.handle.name).module
        if function is family.layer:
            return member(api, family.handle.name, "build", True)
        if function.owner == family.handle.name and function in family.constructors:
            if function.name in CALL_OPTIONS:
                return member(api, family.handle.name, "new", False)
            return Place(module, "", function.method)
    if function.role is Role.STATIC and function.method.endswith("_create"):
        return Place("nn", "", function.name.removeprefix("tn_").removesuffix("_create"))
    if function.owner is None:
        return free_place(api, function)
    return member(api, function.owner, method_name(api, function), function.role is Role.METHOD)


def place_of(api: Api, function: Function) -> Place:
    place = default_place(api, function)
    name = place.name.replace("int64", "i64").replace("double", "f64")
    return Place(place.module, place.type, RENAMED.get(function.name, name), place.has_receiver)


def is_generated(function: Function) -> bool:
    """Whether the safe layer's wrapper comes from the generator."""
    if function.role in (Role.RETAIN, Role.DESTROY) or function.name in HAND_WRITTEN:
        return False
    if function.owner is not None and not has_own_type(function.owner):
        return False
    return function.plain or function.header == "dlpack"


def integer_twin(api: Api, function: Function) -> Function | None:
    """Gives the function that takes integers where this one takes real numbers."""
    words = function.name.split("_")
    for index in range(2, len(words) + 1):
        twin = api.functions.get("_".join([*words[:index], "int64", *words[index:]]))
        if twin is not None and twin.outputs == function.outputs:
            return twin
    return None


def paths(api: Api) -> dict[str, str]:
    """Gives the Rust path of every C name that has one."""
    found = dict(HAND_WRITTEN, tn_error="Error", tn_mapping="Mapping")
    found |= {name: str(type_place(api, name)) for name in api.handles if has_own_type(name)}
    for enumeration in api.enumerations.values():
        owner = str(type_place(api, enumeration.name))
        for constant in enumeration.constants:
            variant = f"{owner}::{variant_name(constant)}"
            found[constant.name] = variant if enumeration.typed else constant.short_name
        if enumeration.typed:
            found[enumeration.name] = owner
    found.pop("TN_OK", None)
    for function in filter(is_generated, api.functions.values()):
        if function.method not in ("to_string", "equal") or function.owner is None:
            found.setdefault(function.name, str(place_of(api, function)))
            if twin := integer_twin(api, function):
                found[twin.name] = found[function.name]
    return found

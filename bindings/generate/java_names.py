"""Says what each C name is called in Java, and in which class a function lands."""

import re
from dataclasses import dataclass
from enum import Enum, auto

import text
from csharp_names import HEADER_CLASSES, TENSOR_HEADERS
from model import Api, Function, Kind, Role

SPELLINGS = {
    "adamw": "AdamW", "dlpack": "DLPack", "inplace": "InPlace", "isfinite": "IsFinite",
    "isinf": "IsInf", "isnan": "IsNaN", "nadam": "NAdam", "radam": "RAdam",
}
# Java's keywords, and the generated code's own variables.
RESERVED = {
    "boolean", "byte", "call", "char", "class", "default", "double", "final", "float", "int",
    "interface", "long", "native", "new", "package", "scope", "short", "slot", "static", "this",
}
# The plain names are taken by the JDK, or say too little.
TYPE_NAMES = {
    "tn_buffer": "HostBuffer", "tn_call": "ModuleCall", "tn_code": "ErrorCode",
    "tn_encoding": "TokenEncoding", "tn_function": "NativeFunction",
}
# These become Java's own types.
HIDDEN_HANDLES = {
    "tn_doubles", "tn_error", "tn_ints", "tn_mapping", "tn_modules", "tn_scope", "tn_shapes",
    "tn_string", "tn_strings", "tn_tensors",
}
BY_HAND = {
    "tn_buffer_wrap", "tn_memory_set_collector", "tn_tensor_map", "tn_user_module_create",
    "tn_user_module_user",
}
# Only the classes that are written by hand call these.
INTERNAL_CLASSES = {"NativeFunction", "UserModules"}
INTERNAL = re.compile(r"tn_(call|function_context)_set_.*|tn_module_forward(_many)?")
STATIC_CLASSES = {
    "Autograd": "Backward passes from several roots, and gradient clipping.",
    "Cuda": "What the CUDA back end can find.",
    "Functional": "Layers and losses as functions, as in `torch.nn.functional`.",
    "HostMemory": "Counts of the process's native memory, limits on it, and sizes as text.",
    "Init": "Initial values for parameters, as in `torch.nn.init`.",
    "Library": "Facts about the native library.",
    "Onnx": "Opens ONNX models. It needs `libtenon_onnx`, which is loaded on first use.",
    "Segmentation": "Patches and scores for training. It needs `libtenon_segment`.",
}


class Form(Enum):
    INSTANCE = auto()
    STATIC = auto()
    CONSTRUCTOR = auto()


@dataclass(frozen=True)
class Place:
    """The member that a function becomes."""

    owner: str
    name: str
    form: Form


EXCEPTIONS = {
    "tn_audio_decode": Place("Tensor", "decodeAudio", Form.STATIC),
    "tn_audio_load": Place("Tensor", "loadAudio", Form.STATIC),
    "tn_buffer_data": Place("HostBuffer", "dataAddress", Form.INSTANCE),
    "tn_device_default": Place("Device", "getDefault", Form.STATIC),
    "tn_dtype_name": Place("Library", "dtypeName", Form.STATIC),
    "tn_dtype_size": Place("Library", "dtypeSize", Form.STATIC),
    "tn_generator_default": Place("Generator", "getDefault", Form.STATIC),
    "tn_graph_add": Place("Graph", "addSum", Form.INSTANCE),
    "tn_graph_mul": Place("Graph", "addProduct", Form.INSTANCE),
    "tn_group_finalize": Place("Group", "finalizeMpi", Form.STATIC),
    "tn_image_decode": Place("Tensor", "decodeImage", Form.STATIC),
    "tn_image_load": Place("Tensor", "loadImage", Form.STATIC),
    "tn_module_forward": Place("Module", "forwardAlone", Form.INSTANCE),
    "tn_module_forward_many": Place("Module", "forwardManyAlone", Form.INSTANCE),
    "tn_optimizer_create_for_module": Place("Optimizer", "", Form.CONSTRUCTOR),
    "tn_optimizer_step_with_closure": Place("Optimizer", "step", Form.INSTANCE),
    "tn_sliding_window_infer": Place("Module", "inferSlidingWindow", Form.INSTANCE),
    "tn_tensor_buffer": Place("Tensor", "asBuffer", Form.INSTANCE),
    "tn_tensor_create": Place("Tensor", "fromBytes", Form.STATIC),
    "tn_tensor_create_scalar": Place("Tensor", "scalar", Form.STATIC),
    "tn_tensor_create_scalar_int64": Place("Tensor", "scalar", Form.STATIC),
    "tn_tensor_read": Place("Tensor", "readBytes", Form.INSTANCE),
    "tn_tensor_write": Place("Tensor", "writeBytes", Form.INSTANCE),
    "tn_where": Place("Tensor", "where", Form.STATIC),
}


def pascal(name: str) -> str:
    return text.pascal_case(name, SPELLINGS)


def camel(name: str) -> str:
    spelled = pascal(name)
    return spelled[0].lower() + spelled[1:]


def variable(name: str) -> str:
    return camel(name) + "Value" * (name in RESERVED)


def type_name(c_name: str) -> str:
    if c_name.endswith("_fn"):
        return pascal(c_name.removesuffix("_fn")) + "Callback"
    return TYPE_NAMES.get(c_name) or pascal(c_name)


def upcall_name(c_name: str) -> str:
    return pascal(c_name.removesuffix("_fn")) + "Upcall"


def member_name(function: Function) -> str:
    """Twins that differ in the type of a number become overloads, as do an option's accessors."""
    method = function.method
    if method == "equal":
        return "valueEquals"
    if function.header in TENSOR_HEADERS and any(v.kind is Kind.SCALAR for v in function.arguments):
        method = re.sub(r"_scalar|_int64", "", method)
    if (function.owner or "").endswith("_options"):
        method = re.sub(r"^[gs]et_", "", method)
    return camel(method)


def is_generated(function: Function) -> bool:
    return not (
        function.role in (Role.RETAIN, Role.DESTROY)
        or function.owner in HIDDEN_HANDLES
        or function.name in BY_HAND
    )


class Names:
    """The places of all the generated functions."""

    def __init__(self, api: Api) -> None:
        self.api = api
        layers = {family.layer.name for family in api.options.values() if family.layer}
        helpers = layers | {f"{name}_from_module" for name in api.options}
        bound = [f for f in api.functions.values() if is_generated(f) and f.name not in helpers]
        # tn_graph_create gives a module, so Graph is a class below Module.
        self.subclasses = {
            f.name.removesuffix("_create"): f.outputs[0].type
            for f in bound
            if f.name.endswith("_create") and f.name != f"{f.outputs[0].type}_create"
        }
        self.places = {f.name: EXCEPTIONS.get(f.name) or self._place(f) for f in bound}

    def _place(self, function: Function) -> Place:
        name = function.name
        if name.endswith("_create"):
            return Place(type_name(name.removesuffix("_create")), "", Form.CONSTRUCTOR)
        if name.startswith("tn_user_module_"):
            return Place("UserModules", camel(name.removeprefix("tn_user_module_")), Form.STATIC)
        first = next((value for value in function.arguments[:1] if not value.array), None)
        for stem, base in self.subclasses.items():
            if first and first.type == base and name.startswith(stem + "_"):
                verb = "add_" if stem == "tn_graph" and not first.const else ""
                return Place(type_name(stem), camel(verb + name[len(stem) + 1:]), Form.INSTANCE)
        if function.owner:
            form = Form.INSTANCE if function.role is Role.METHOD else Form.STATIC
            return Place(type_name(function.owner), member_name(function), form)
        if function.header in TENSOR_HEADERS:
            form = Form.INSTANCE if first and first.type == "tn_tensor" else Form.STATIC
            return Place("Tensor", member_name(function), form)
        method = function.method
        if function.header in HEADER_CLASSES:
            method = method.removeprefix(function.header + "_")
        return Place(HEADER_CLASSES.get(function.header, "Functional"), camel(method), Form.STATIC)

    def is_public(self, function: Function) -> bool:
        place = self.places[function.name]
        return place.owner not in INTERNAL_CLASSES and not INTERNAL.fullmatch(function.name)

    def references(self) -> dict[str, str]:
        """How a comment refers to each C name."""
        found = {name: type_name(name) for name in [*self.api.handles, *self.api.callbacks]}
        for enumeration in self.api.enumerations.values():
            owner = type_name(enumeration.name if enumeration.typed else "tn_" + enumeration.header)
            found[enumeration.name] = owner
            found |= {c.name: f"{owner}.{c.short_name}" for c in enumeration.constants}
        for name, place in self.places.items():
            found[name] = f"{place.owner}.{place.name}".removesuffix(".").removesuffix("Alone")
        return found

"""Go's raw layer: one Go function for each C function, with the same parameters.

cgo spends about 20 ms on each C function that Go code names, which is half a minute for this API.
So a package names one. It takes the arguments in a frame and passes them to a C switch for each
header, where the C compiler still checks every call against its declaration.
"""

import go_names as names
import output
from go_docs import Docs
from model import Api, CType, Function, Header

# The frame's arrays, with their elements' types in C and in Go. Go memory crosses as `char*`, so
# cgo keeps it alive and in place, and does not refuse a slice that is part of a larger struct.
SLOTS = {
    "word": ("uint64_t", "uint64"),
    "real": ("double", "float64"),
    "memory": ("char*", "unsafe.Pointer"),
}

HELPERS = """
func fromBool(value bool) uint64 {
if value {
return 1
}
return 0
}

// address turns the address of C memory back into a pointer.
func address(word uint64) unsafe.Pointer {
value := uintptr(word)
return *(*unsafe.Pointer)(unsafe.Pointer(&value))
}
"""


def go_file(header: str | None, package: str, body: str, imports: dict[str, str]) -> str:
    """Gives a whole file, with those of `imports` (by package name) that its code uses."""
    code = "\n".join(line for line in body.splitlines() if not line.lstrip().startswith("//"))
    used = [path for name, path in imports.items() if f"{name}." in code]
    groups = [[path for path in used if ("." in path) == ours] for ours in (False, True)]
    lines = "\n".join("".join(f'"{path}"\n' for path in group) for group in groups if group)
    block = f"import (\n{lines})\n\n" if used else ""
    return f"{output.banner(header)}\n\npackage {package}\n\n{block}{body}"


class RawWriter:
    """Writes the raw package of one library."""

    def __init__(self, api: Api, library: str) -> None:
        self.api = api
        self.library = library
        self.place = names.LIBRARIES[library]
        self.docs = Docs(api, library, raw=True)
        self.headers = [header for header in api.headers if header.library == library]
        self.called = [header for header in self.headers if header.functions]

    def go_type(self, c_type: CType, name: str = "") -> str:
        base, depth = c_type.base, len(c_type.pointers)
        declared = (self.api.handles | self.api.enumerations | self.api.callbacks).get(base)
        if declared:
            package = "" if declared.library == self.library else "raw."
            return "*" * (depth - (base in self.api.handles)) + package + names.pascal(base)
        if base == "char" and depth == 2:
            return "*uintptr"
        if base in names.SCALARS:
            return "*" * depth + names.SCALARS[base]
        return "uintptr" if name == "handle" else "*" * (depth - 1) + "unsafe.Pointer"

    def frame(self, function: Function) -> tuple[dict[str, list[str]], list[str]]:
        """Gives the Go values for each of the frame's arrays, and the C call's arguments."""
        slots: dict[str, list[str]] = {slot: [] for slot in SLOTS}
        arguments = []
        for parameter in function.parameters:
            name = names.variable(parameter.name)
            go_type = self.go_type(parameter.type, parameter.name)
            slot, value, cast = "word", f"uint64({name})", ""
            if go_type == "float64":
                slot, value = "real", name
            elif go_type == "bool":
                value = f"fromBool({name})"
            elif go_type.startswith(("*", "unsafe.")):
                slot, cast = "memory", "(void*)"
                value = f"unsafe.Pointer({name})" if go_type.startswith("*") else name
            elif parameter.type.pointers or parameter.type.base in self.api.callbacks:
                cast = f"({parameter.type.spelling})(uintptr_t)"
            arguments.append(f"{cast}f->{slot}[{len(slots[slot])}]")
            slots[slot].append(value)
        return slots, arguments

    def go_function(self, header: Header, index: int, function: Function) -> str:
        name = names.pascal(function.name)
        parameters = ", ".join(
            f"{names.variable(each.name)} {self.go_type(each.type, each.name)}"
            for each in function.parameters
        )
        filled = {slot: values for slot, values in self.frame(function)[0].items() if values}
        fields = ", ".join(f"{slot}: {slot}Array{{{', '.join(filled[slot])}}}" for slot in filled)
        body = f"invoke(in{names.pascal(header.name)}, {index}, &frame{{{fields}}})"
        result = "" if returns_nothing(function) else self.go_type(function.return_type)
        if result == "unsafe.Pointer":
            body = f"return address({body})"
        elif result.startswith("*"):
            body = f"return ({result})(address({body}))"
        elif result:
            body = f"return {body} != 0" if result == "bool" else f"return {result}({body})"
        doc = self.docs.function(name, function, f"It is {function.name}.")
        return f"{doc}func {name}({parameters}) {result} {{\n{body}\n}}\n"

    def go_header(self, header: Header) -> str:
        parts = []
        for handle in header.handles:
            name = names.pascal(handle.name)
            parts.append(f"{self.docs.declaration(name, handle.doc)}type {name} uintptr\n")
        for callback in header.callbacks:
            name = names.pascal(callback.name)
            doc = f"// {name} is the address of a C function of the type {callback.name}.\n"
            parts.append(f"{doc}type {name} uintptr\n")
        for each in header.enumerations:
            name = names.pascal(each.name)
            if each.typed:
                parts.append(f"{self.docs.declaration(name, each.doc)}type {name} = int32\n")
            values = "".join(f"{names.pascal(v.name)} = {v.value}\n" for v in each.constants)
            parts.append(f"// The values of {each.name}.\nconst (\n{values})\n")
        parts += [self.go_function(header, *each) for each in enumerate(header.functions)]
        imports = {"unsafe": "unsafe", "raw": f"{names.MODULE}/raw"}
        return go_file(header.name, self.place.raw_package, "\n".join(parts), imports)

    def c_header(self, header: Header) -> str:
        cases = []
        for index, function in enumerate(header.functions):
            call = f"{function.name}({', '.join(self.frame(function)[1])})"
            if function.return_type.spelling == "double":
                raise ValueError(f"{function.name} returns a double, which a frame cannot")
            cast = "(uintptr_t)" if function.return_type.pointers else ""
            body = f"{call}; return 0;" if returns_nothing(function) else f"return {cast}{call};"
            cases.append(f"    case {index}: {body}\n")
        return (
            f"{output.banner(header.name)}\n// clang-format off\n"
            f'#include <tenon/{header.name}.h>\n\n#include "frame_generated.h"\n\n'
            f"{switch_signature(header)} {{\n  switch (function) {{\n{''.join(cases)}"
            "    default: return 0;\n  }\n}\n"
        )

    def frame_sizes(self) -> dict[str, int]:
        frames = [self.frame(each)[0] for header in self.called for each in header.functions]
        return {slot: max(1, *(len(frame[slot]) for frame in frames)) for slot in SLOTS}

    def c_frame(self) -> str:
        sizes = self.frame_sizes()
        fields = "".join(f"  {SLOTS[slot][0]} {slot}[{sizes[slot]}];\n" for slot in SLOTS)
        switches = "".join(f"{switch_signature(header)};\n" for header in self.called)
        return (
            f"{output.banner()}\n// clang-format off\n#pragma once\n\n#include <stdint.h>\n\n"
            f"typedef struct {{\n{fields}}} tenon_go_frame;\n\n{switches}"
        )

    def go_invoke(self) -> str:
        sizes = self.frame_sizes()
        table = "".join(f"    tenon_go_{header.name},\n" for header in self.called)
        constants = [f"in{names.pascal(header.name)}" for header in self.called]
        constants[0] += " = iota"
        arrays = "".join(f"{slot}Array [{sizes[slot]}]{SLOTS[slot][1]}\n" for slot in SLOTS)
        fields = "".join(f"{slot} {slot}Array\n" for slot in SLOTS)
        numbers = "\n".join(constants)
        return f"""{output.banner()}

package {self.place.raw_package}

/*
#cgo !tenon_static pkg-config: {self.place.pkg_config}
#cgo tenon_static pkg-config: {self.place.pkg_config}-static
#include "frame_generated.h"

static uint64_t tenon_go_invoke(int header, int function, tenon_go_frame frame) {{
  static uint64_t (*const headers[])(int, const tenon_go_frame*) = {{
{table}  }};
  return headers[header](function, &frame);
}}
*/
import "C"

import "unsafe"

const (
{numbers}
)

type (
{arrays})

// frame holds a call's arguments, laid out as tenon_go_frame is.
type frame struct {{
{fields}}}

// invoke calls a C function, given by its header and its place there.
func invoke(header, function C.int, arguments *frame) uint64 {{
frame := (*C.tenon_go_frame)(unsafe.Pointer(arguments))
return uint64(C.tenon_go_invoke(header, function, *frame))
}}
{HELPERS}"""

    def files(self) -> output.Files:
        files = {"invoke_generated.go": self.go_invoke(), "frame_generated.h": self.c_frame()}
        files |= {f"{each.name}_generated.go": self.go_header(each) for each in self.headers}
        files |= {f"{each.name}_generated.c": self.c_header(each) for each in self.called}
        return {self.place.raw_folder + name: content for name, content in files.items()}


def returns_nothing(function: Function) -> bool:
    return function.return_type.base == "void" and not function.return_type.pointers


def switch_signature(header: Header) -> str:
    return f"uint64_t tenon_go_{header.name}(int function, const tenon_go_frame* f)"

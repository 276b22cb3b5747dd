"""Writes Java's raw layer: every function under its C name, with each pointer as a long."""

from collections.abc import Sequence

from java_names import variable
from java_source import Lines, block, file, javadoc, spaced
from model import Api, CType, Function, Kind

PRIMITIVES = {
    "bool": "boolean", "double": "double", "float": "float", "int32_t": "int", "int64_t": "long",
    "size_t": "long", "uint8_t": "byte", "uint32_t": "int", "uint64_t": "long",
    "uintptr_t": "long", "void": "void",
}
# The JVM's own letters for its types, from which the names of signatures are made.
LETTERS = {
    "boolean": "Z", "byte": "B", "double": "D", "float": "F", "int": "I", "long": "J",
    "MemorySegment": "M", "void": "V",
}
NATIVE_DOC = """The C API as it is, for what the other classes do not cover. Nothing is checked.

A pointer is a `long`. A call that can fail returns an error to destroy, or zero. Each library is
loaded when one of its functions is first called."""

Signature = tuple[str, ...]  # the result's Java type, and then the parameters'


def raw_type(api: Api, c_type: CType) -> str:
    if c_type.pointers or c_type.base in api.callbacks:
        return "long"
    return "int" if c_type.base in api.enumerations else PRIMITIVES[c_type.base]


def layout(java_type: str) -> str:
    return "ValueLayout." + ("ADDRESS" if java_type[0] == "M" else "JAVA_" + java_type.upper())


def descriptor(signature: Sequence[str]) -> str:
    layouts = ", ".join(layout(each) for each in signature if each != "void")
    return f"FunctionDescriptor.{'ofVoid' if signature[0] == 'void' else 'of'}({layouts})"


def signature_of(api: Api, function: Function) -> Signature:
    """Bytes are a segment, whose arena the JVM then keeps open during the call."""
    segments = {value.name for value in function.arguments if value.kind is Kind.BYTES}
    return raw_type(api, function.return_type), *(
        "MemorySegment" if each.name in segments else raw_type(api, each.type)
        for each in function.parameters
    )


def widened(signature: Signature) -> Signature:
    """The JVM extends a byte's sign, and code from Clang relies on zeros above a uint8_t."""
    return signature[0], *("int" if each == "byte" else each for each in signature[1:])


def class_of(signature: Signature) -> str:
    return "".join(LETTERS[each] for each in signature)


def downcall(signature: Signature) -> Lines:
    """A class for each signature, so that the JVM links only those that a program uses."""
    result, *types = signature
    declared = "".join(f", {each} a{index}" for index, each in enumerate(types))
    passed = "".join(f", a{index}" for index in range(len(types)))
    start = "" if result == "void" else f"return ({result}) "
    body = [
        *block("try", [f"{start}HANDLE.invokeExact(function{passed});"]),
        *block("catch (Throwable thrown)",
               ['throw Errors.unchecked(thrown, ErrorCode.INTERNAL, "A native call failed");']),
    ]
    return block(f"private static final class {class_of(signature)}", spaced([
        ["static final MethodHandle HANDLE =",
         f"    Linker.nativeLinker().downcallHandle({descriptor(signature)});"],
        block(f"static {result} call(MemorySegment function{declared})", body),
    ]))


def method(function: Function, signature: Signature, index: int) -> Lines:
    names = [variable(each.name) for each in function.parameters]
    declared = ", ".join(f"{each} {name}" for each, name in zip(signature[1:], names))
    library = "tenon" if function.library == "core" else "tenon_" + function.library
    values = [
        f"Byte.toUnsignedInt({name})" if each == "byte" else name
        for each, name in zip(signature[1:], names)
    ]
    passed = ", ".join([f'find({index}, "{library}", "{function.name}")', *values])
    call = f"{'return ' * (signature[0] != 'void')}{class_of(widened(signature))}.call({passed});"
    return [
        f"/** See <code>tenon/{function.header}.h</code>. */",
        *block(f"public static {signature[0]} {function.name}({declared})", [call]),
    ]


def write(api: Api) -> str:
    signatures = [(each, signature_of(api, each)) for each in api.functions.values()]
    find = [
        "// A race is harmless: segments are immutable, and at worst one is looked up twice.",
        *block("private static MemorySegment find(int index, String library, String name)", [
            "MemorySegment found = FOUND[index];",
            *block("if (found == null)",
                   ["found = Libraries.find(library, name);", "FOUND[index] = found;"]),
            "return found;",
        ]),
    ]
    members = [
        [f"private static final MemorySegment[] FOUND = new MemorySegment[{len(signatures)}];"],
        ["private Native() {}"],
        *(method(*each, index) for index, each in enumerate(signatures)),
        find,
        *map(downcall, sorted({widened(signature) for _, signature in signatures})),
    ]
    return file([*javadoc(NATIVE_DOC), '@SuppressWarnings("restricted")',
                 *block("public final class Native", spaced(members))])

"""Turns one C function into the parameters, the result and the statements of a C# member."""

from collections.abc import Mapping, Sequence

from csharp_names import pascal, type_name, variable
from csharp_raw import PRIMITIVES
from csharp_source import Lines, block, listed
from model import Api, Function, Kind, Value

# What a list or a string comes back as, and the method of Results that copies it.
COPIED = {
    "tn_doubles": ("double[]", "Doubles"), "tn_ints": ("long[]", "Ints"),
    "tn_modules": ("Module[]", "Modules"), "tn_shapes": ("Shape[]", "Shapes"),
    "tn_string": ("string", "Text"), "tn_strings": ("string[]", "Strings"),
    "tn_tensors": ("Tensor[]", "Tensors"),
}


def element_type(value: Value) -> str:
    if value.kind is Kind.SCALAR:
        return "int" if value.type == "size_t" else PRIMITIVES[value.type]
    if value.kind is Kind.POINTER:
        return "nint"
    if value.kind is Kind.ENUM:
        return type_name(value.type)
    return ("string" if value.kind is Kind.STRING else type_name(value.type)) + "?" * value.optional


def is_span(value: Value) -> bool:
    return value.kind is Kind.BYTES or (value.array and value.kind in (Kind.SCALAR, Kind.ENUM))


def argument_type(value: Value) -> str:
    if value.kind is Kind.BYTES:
        return "ReadOnlySpan<byte>" if value.const else "Span<byte>"
    if value.array:
        return f"{'ReadOnlySpan' if is_span(value) else 'IReadOnlyList'}<{element_type(value)}>"
    if value.type == "tn_tensors":
        return "IEnumerable<KeyValuePair<string, Tensor>>"
    return element_type(value)


def default_of(api: Api, value: Value) -> str | None:
    if value.default == "NULL":
        return "default" if is_span(value) else "null"
    if value.default and value.kind is Kind.ENUM:
        return f"{type_name(value.type)}.{pascal(api.default_constant(value).short_name)}"
    return value.default


def parameters(api: Api, values: Sequence[Value]) -> list[str]:
    """Declares `values`. A monitor becomes two parameters, which come last."""
    declared: list[str] = []
    if any(value.type == "tn_monitor" for value in values):
        declared = ["IProgress<ProgressReport>? progress = null",
                    "CancellationToken cancellationToken = default"]
    defaults = True
    for value in reversed([each for each in values if each.type != "tn_monitor"]):
        default = default_of(api, value) if defaults else None
        defaults = default is not None
        name = variable(value.name)
        only_array = value.array and sum(each.array for each in values) == 1
        if only_array and not declared and value.kind is Kind.HANDLE:
            declared = [f"params {element_type(value)}[] {name}"]
        else:
            nullable = "?" * (value.array and default == "null")
            typed = f"{argument_type(value)}{nullable} {name}"
            declared.insert(0, typed + f" = {default}" * defaults)
    return declared


def results(function: Function) -> tuple[Value, ...]:
    return (function.returns,) if function.returns else function.outputs


def conversion(function: Function, value: Value, raw: str) -> tuple[str, str]:
    """Gives the type of a result, and the expression that makes it from `raw`."""
    if value.kind is Kind.STRING:
        return "string", f"Results.Lent({raw})"
    if value.type in COPIED:
        result, copy = COPIED[value.type]
        if function.gives_names(value):
            result, copy = f"KeyValuePair<string, {result[:-2]}>[]", "Named" + copy
        made = f"Results.{copy}({raw})"
    else:
        result = element_type(value).removesuffix("?")
        result = "Graph" if function.header == "onnx" and result == "Module" else result
        if value.kind is Kind.HANDLE:
            # In full, since a class may have a method called Module.
            maker = "global::Tenon.Module.FromOwned" if result == "Module" else f"new {result}"
            made = f"{maker}({raw})"
        elif value.kind is Kind.POINTER:
            made = f"(nint){raw}"
        else:
            made = f"checked((int){raw})" if value.type == "size_t" else raw
    if value.flag:
        return result + "?", f"{variable(value.flag)} ? {made} : null"
    if value.optional and value.kind is Kind.HANDLE:
        return result + "?", f"{raw} == 0 ? null : {made}"
    return result, made


def result_type(function: Function) -> str:
    types = {pascal(v.name): conversion(function, v, "")[0] for v in results(function)}
    if len(types) > 1:
        return f"({', '.join(f'{each} {name}' for name, each in types.items())})"
    return next(iter(types.values()), "void")


def passed(value: Value, name: str) -> str:
    """The expression that hands the argument `name` to C."""
    if is_span(value):
        return pinned_name(name)
    if value.array:
        return f"arguments.{'Texts' if value.kind is Kind.STRING else 'Handles'}({name})"
    if value.type == "tn_monitor":
        return "arguments.Monitor(progress, cancellationToken)"
    if value.type == "tn_tensors":
        return f"arguments.NamedTensors({name})"
    if value.kind is Kind.HANDLE:
        return f"arguments.{'Optional' if value.optional and name != 'this' else 'Handle'}({name})"
    if value.kind is Kind.STRING:
        return f"arguments.{'Optional' * value.optional}Text({name})"
    return f"Arguments.Size({name})" if value.type == "size_t" else name


def pinned_name(name: str) -> str:
    return name.removeprefix("@") + "Pointer"


def out_name(value: Value) -> str:
    return "result" if value.name == "out" else variable(value.name).removeprefix("@")


def statements(function: Function, given: Mapping[str, str], raw_result: bool = False) -> Lines:
    """Calls the function. `given` has the expressions that are not simply a parameter's name."""
    setup = ["using var arguments = new Arguments();"]
    pins: Lines = []
    actual: dict[str, str] = {}
    lengths: dict[str, str] = {}
    for value in function.arguments:
        name = given.get(value.name, variable(value.name))
        if value.array and value.default and not is_span(value):
            setup.append(f"{name} ??= [];")
        actual[value.name] = name if name == "lent" else passed(value, name)
        if is_span(value):
            element = "byte" if value.kind is Kind.BYTES else element_type(value)
            pins.append(f"fixed ({element}* {pinned_name(name)} = {name})")
        if value.count:
            length = f"{name}.Length" if is_span(value) else f"Arguments.Count({name})"
            if value.count in lengths:
                setup.append(f"Arguments.SameLength({length}, {lengths[value.count]}, "
                             f"optional: {str(value.optional).lower()}, nameof({name}));")
            actual[value.count] = "(nuint)" + lengths.setdefault(value.count, length)
    for value in function.outputs:
        if value.flag:
            setup.append(f"bool {variable(value.flag)};")
            actual[value.flag] = "&" + variable(value.flag)
        raw = "nint" if value.kind in (Kind.HANDLE, Kind.POINTER) else PRIMITIVES.get(value.type)
        setup.append(f"{raw or type_name(value.type)} {out_name(value)};")
        actual[value.name] = "&" + out_name(value)

    items, native = [actual[each.name] for each in function.parameters], f"Native.{function.name}("
    if not function.fallible:
        call = f"{native}{', '.join(items)})"
        if function.returns:
            call = "return " + conversion(function, function.returns, call)[1]
        return setup * ("arguments." in call) + [call + ";"]
    lines = listed("arguments.Check(" + native, items, "));")
    lines = setup + (block(pins, lines) if pins else lines)
    made = [
        out_name(value) if raw_result else conversion(function, value, out_name(value))[1]
        for value in function.outputs
    ]
    result = f"({', '.join(made)})" if len(made) > 1 else "".join(made)
    if any(value.type == "tn_monitor" for value in function.arguments):
        return lines + [f"return arguments.Finish({result});" if made else "arguments.Finish();"]
    return lines + [f"return {result};"] * bool(made)

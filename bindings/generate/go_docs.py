"""The headers' comments as Go's doc comments, which start with the name that they describe."""

import re
from collections.abc import Callable

import go_names as names
import text
from model import Api, Function

# What stands in the safe layer for the C types that it hides.
STAND_INS = {"tn_monitor": "context", "tn_error": "error", "tn_string": "string"}
# First words that end as a verb does, but are none.
NOT_VERBS = {"As", "Its", "This", "Options", "Processes", "Figures", "Totals"}


def lower_first(sentence: str) -> str:
    return sentence[0].lower() + sentence[1:] if re.match(r"[A-Z](?![A-Z])", sentence) else sentence


def with_subject(name: str, blocks: list[str], verb: str) -> list[str]:
    """Turns `Adds...` into `Add adds...`, and `The size` into `Size returns the size`."""
    first, *rest = blocks
    word = re.split(r"[ ,]", first)[0]
    if re.fullmatch(r"[A-Z][a-z]+s", word) and word not in NOT_VERBS:
        return [f"{name} {lower_first(first)}", *rest]
    if word in ("In", "For", "With", "Without"):
        return [f"{name}, {lower_first(first)}", *rest]
    link = verb if word in ("A", "An", "The") else "is"
    return [f"{name} {link} {lower_first(first)}", *rest]


def comment(blocks: list[str]) -> str:
    return "".join(line + "\n" for line in text.comment(blocks, "// "))


class Docs:
    """Writes the comments of one package."""

    def __init__(self, api: Api, library: str, raw: bool) -> None:
        self.api = api
        self.library = library
        self.rename: Callable[[str], str] = names.pascal if raw else self.link
        self.raw = raw
        self.constants = {
            value.name: (enumeration.library, names.constant(enumeration, value))
            for enumeration in api.enumerations.values()
            for value in enumeration.constants
        }

    def link(self, name: str) -> str:
        """Gives a doc link to what a C name is in the safe layer."""
        name = name.removesuffix("_values")
        if name in STAND_INS:
            return STAND_INS[name]
        if function := self.api.functions.get(name):
            owner = names.receiver(self.api, function)
            library, target = function.library, names.function_name(self.api, function)
            target = f"{names.pascal(owner)}.{target}" if owner else target
        elif declared := self.api.handles.get(name) or self.api.enumerations.get(name):
            library, target = declared.library, names.pascal(name)
        elif name in self.constants:
            library, target = self.constants[name]
        else:
            return name
        package = "" if library == self.library else names.LIBRARIES[library].package + "."
        return f"[{package}{target}]"

    def prose(self, doc: str) -> list[str]:
        """Gives the paragraphs, with arguments spelled as Go spells them."""
        doc = re.sub(r": one of ::tn_\w+_values", "", doc)
        if not self.raw:
            doc = re.sub(r"(?<![`_])\bmonitor\b", "context", doc)
        return [block.replace("`", "") for block in text.translate(doc, self.rename, "nil")]

    def declaration(self, name: str, doc: str) -> str:
        return comment(with_subject(name, self.prose(doc), "is"))

    def function(self, name: str, function: Function, *notes: str) -> str:
        doc = function.doc
        owner = None if self.raw else names.receiver(self.api, function)
        for parameter in function.parameters:
            spelled = names.variable(parameter.name)
            if not self.raw and parameter.type.base == "tn_monitor":
                spelled = "ctx"
            elif owner and parameter is function.parameters[0]:
                spelled = names.receiver_name(owner)
            doc = doc.replace(f"`{parameter.name}`", spelled)
        verb = "is" if doc.startswith("The checked") else "returns"
        blocks = with_subject(name, self.prose(doc), verb)
        if function.section and not self.raw:
            blocks += self.prose(function.section)
        return comment(blocks + list(notes))

"""The table that declares a function in the policy file."""

import decimal
import inspect
import json
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from ._errors import Json
from ._values import left_out_of

TYPES: dict[Any, str] = {
    bool: "boolean",
    int: "integer",
    float: "number",
    decimal.Decimal: "number",
    str: "string",
    list: "array",
    tuple: "array",
    dict: "object",
    type(None): "null",
}


def schema_of(hint: Any) -> Json:
    """Anything fits a type that this does not know."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [schema_of(part) for part in parts]}
    if origin is typing.Literal and all(isinstance(part, (str, int)) for part in parts):
        return {"enum": list(parts)}
    if origin is list and parts:
        return {"type": "array", "items": schema_of(parts[0])}
    return {"type": TYPES[origin or hint]} if (origin or hint) in TYPES else {}


def toml(value: Any) -> str:
    if isinstance(value, dict):
        members = ", ".join(f"{key(name)} = {toml(item)}" for name, item in value.items())
        return f"{{ {members} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml(name)


def tool_table(function: Callable[..., Any], risk: str = "medium") -> str:
    """The `[tools.NAME]` table for a function, gated or not, from its signature and its docstring."""
    name, leave_out = getattr(function, "pawl_tool", (function.__name__, left_out_of(function, ())))
    hints = typing.get_type_hints(function)
    packs = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    properties = {
        parameter.name: {} if parameter.kind in packs else schema_of(hints.get(parameter.name))
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in leave_out
    }
    table = {
        "description": " ".join((inspect.getdoc(function) or name).split("\n\n")[0].split()),
        "risk": risk,
        "run_by": "caller",
        "schema": {"type": "object", "required": list(properties), "properties": properties},
    }
    return f"[tools.{key(name)}]\n" + "".join(f"{member} = {toml(value)}\n" for member, value in table.items())

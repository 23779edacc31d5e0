"""A function's arguments, as the JSON that a person approves."""

import copy
import dataclasses
import datetime
import decimal
import enum
import inspect
import math
import pathlib
import uuid
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ._errors import Json

AS_TEXT = (uuid.UUID, pathlib.PurePath)
DATES = (datetime.date, datetime.time)


def to_json(value: Any) -> Any:
    """Raises TypeError for whatever JSON could not show exactly."""
    if isinstance(value, enum.Enum):
        return to_json(value.value)
    if value is None or isinstance(value, (bool, int, str)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, decimal.Decimal) and value.is_finite() and decimal.Decimal(repr(float(value))) == value:
        return float(value)
    if isinstance(value, AS_TEXT):
        return str(value)
    if isinstance(value, DATES):
        return value.isoformat()
    if isinstance(value, (list, tuple)):
        return [to_json(item) for item in value]
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: to_json(item) for key, item in value.items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: to_json(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(type(value), "model_fields"):
        # Not model_dump, which leaves out or rewrites whatever the model says to.
        return to_json(dict(value))
    raise TypeError(f"JSON cannot show this {type(value).__name__} exactly; pass plain values, or name it in leave_out")


def left_out_of(function: Callable[..., Any], leave_out: Collection[str]) -> tuple[str, ...]:
    """The arguments that are not shown: those that are named, and a method's own object."""
    named = (leave_out,) if isinstance(leave_out, str) else tuple(leave_out)
    owner = function.__qualname__.rpartition(".")[0]
    is_method = bool(owner) and not owner.endswith("<locals>")
    first = tuple(inspect.signature(function).parameters)[:1]
    return named + (first if is_method and first in (("self",), ("cls",)) else ())


def snapshot(bound: inspect.BoundArguments, leave_out: Collection[str]) -> Json:
    """Gives the arguments as JSON, and `bound` copies of its own, which nobody can change during the wait."""
    bound.apply_defaults()
    shown = {name: to_json(value) for name, value in bound.arguments.items() if name not in leave_out}
    bound.arguments.update({name: copy.deepcopy(bound.arguments[name]) for name in shown})
    return shown

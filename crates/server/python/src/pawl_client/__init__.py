"""Gates a Python function with Pawl: it runs once, and only as it was approved."""

from ._client import Pawl, effect_id
from ._errors import (
    Denied,
    NoEffect,
    NotRun,
    OutcomeUnknown,
    PawlError,
    Refused,
    Rejected,
    StillWaiting,
    ToolError,
    Unreachable,
)
from ._table import tool_table

__all__ = [
    "Denied",
    "NoEffect",
    "NotRun",
    "OutcomeUnknown",
    "Pawl",
    "PawlError",
    "Refused",
    "Rejected",
    "StillWaiting",
    "ToolError",
    "Unreachable",
    "effect_id",
    "tool_table",
]

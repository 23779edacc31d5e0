"""Why a call gave no result. Each text is written for a model to act on."""

from typing import Any

Json = dict[str, Any]


class PawlError(Exception):
    """A call gave no result. `request` is the gate's record of it, if there is one."""

    def __init__(self, message: str, request: Json | None = None) -> None:
        super().__init__(message)
        self.request = request


class Denied(PawlError):
    """Policy forbids the call."""


class Rejected(PawlError):
    """A person turned the call down."""


class OutcomeUnknown(PawlError):
    """The call may have happened, and is blocked until a person has checked."""


class StillWaiting(PawlError):
    """Nobody has decided yet. The same call picks the request up."""


class NotRun(PawlError):
    """The request expired, went stale, was cancelled, or had no effect."""


class ToolError(PawlError):
    """The call ran elsewhere, and ended with an error."""


class Unreachable(PawlError):
    """The gate gave no answer."""


class Refused(PawlError):
    """The gate did not take a message. `reason` is its code."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


class NoEffect(Exception):
    """Raise this in a gated function to say that it changed nothing."""


def error_of(request: Json) -> PawlError:
    """For a request that is not done, and that this process will not run."""
    name, status = request["id"], request["status"]
    said = f" ({request['detail']})" if request.get("detail") else ""
    reasons = " ".join((request.get("content") or {}).get("reasons", []))
    if status == "denied":
        code = request["statement"]["code"]
        return Denied(
            f"Policy forbids this call, with {code}. {reasons} Nothing happened. Do not try it another way.", request
        )
    if status == "rejected":
        return Rejected(f"A person turned this call down{said}. Nothing happened. Do not try it another way.", request)
    if status == "unknown" or (status == "approved" and request["attempts"] > 0):
        return OutcomeUnknown(
            f"This call may have happened already, as {name}. It is not run again until its outcome is known. "
            "Tell the user, and do not try it another way.",
            request,
        )
    if status in ("pending", "approved"):
        where = f" at {request['url']}" if "url" in request else ""
        what = f"a person{where}" if status == "pending" else "the gate, which may be frozen"
        return StillWaiting(
            f"This call has not run yet: {name} waits for {what}. {reasons} Make exactly the same call later to pick it up.",
            request,
        )
    if status == "errored":
        return ToolError(f"This call ran as {name}, and ended with an error: {request.get('result')}", request)
    return NotRun(f"Nothing happened: {name} is {status}{said}. If the call is still wanted, make it again.", request)

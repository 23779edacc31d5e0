"""Proposing a call, waiting for it, and running it under its claim."""

import functools
import inspect
import os
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast, overload

from ._claim import Claim
from ._errors import Json, NotRun, PawlError, Refused, error_of
from ._values import left_out_of, snapshot, to_json
from ._wire import Wire, in_thread

F = TypeVar("F", bound=Callable[..., Any])

POLL = 20.0
OUTAGE = 10.0
# The request itself then says what has become of it.
OVERTAKEN = ("ALREADY_CLAIMED", "STALE", "EXPIRED", "NOT_PENDING", "FROZEN", "BLOCKED")

_effect_id: ContextVar[str | None] = ContextVar("effect_id", default=None)


def effect_id() -> str | None:
    """Inside a gated function: its request's id, to send as an idempotency key. None if a rule passed it."""
    return _effect_id.get()


@contextmanager
def _running(claim: Claim | None) -> Iterator[None]:
    if claim:
        claim.keep()
    token = _effect_id.set(claim.effect_id if claim else None)
    try:
        yield
    finally:
        _effect_id.reset(token)


class _Done:
    """The same call was under way elsewhere, and has this result."""

    def __init__(self, result: Any) -> None:
        self.result = result


class Pawl:
    """One agent's way to a gate. `wait` is how many seconds a call waits for a person."""

    def __init__(self, url: str | None = None, token: str | None = None, *, wait: float = 900) -> None:
        self._url, self._token, self._wait = url, token, wait

    @functools.cached_property
    def _wire(self) -> Wire:
        token = self._token or os.environ.get("PAWL_TOKEN")
        if not token:
            raise Refused(
                "The gate has not been given a token: PAWL_TOKEN is not set. Tell the user.", "UNAUTHENTICATED"
            )
        return Wire(self._url or os.environ.get("PAWL_URL", "http://127.0.0.1:7295"), token)

    def call(self, tool: str, arguments: Mapping[str, Any], *, rationale: str | None = None) -> Any:
        """Asks for a call that the gate runs, waits, and gives its result."""
        return self._result(tool, to_json(arguments), rationale, threading.Event())

    async def acall(self, tool: str, arguments: Mapping[str, Any], *, rationale: str | None = None) -> Any:
        """`call`, for a coroutine."""
        given_up = threading.Event()
        try:
            return await in_thread(functools.partial(self._result, tool, to_json(arguments), rationale, given_up))
        finally:
            given_up.set()

    @overload
    def gated(self, function: F, /) -> F: ...

    @overload
    def gated(
        self,
        /,
        *,
        name: str | None = None,
        leave_out: Collection[str] = (),
        on_error: Callable[[PawlError], Any] | None = None,
    ) -> Callable[[F], F]: ...

    def gated(
        self,
        function: F | None = None,
        /,
        *,
        name: str | None = None,
        leave_out: Collection[str] = (),
        on_error: Callable[[PawlError], Any] | None = None,
    ) -> F | Callable[[F], F]:
        """Has a function, blocking or async, run only under a claim.

        `name` is the tool's, if not the function's. The arguments in `leave_out` are neither shown nor
        approved. With `on_error`, such as `str`, what that gives is returned in place of a PawlError.
        """

        def decorate(function: F) -> F:
            if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
                raise TypeError("a generator would run after its claim, so it cannot be gated")
            tool, left_out = name or function.__name__, left_out_of(function, leave_out)
            wrap = self._wrap_async if inspect.iscoroutinefunction(function) else self._wrap_blocking
            wrapper = functools.wraps(function)(wrap(function, tool, left_out, on_error or _raise))
            wrapper.__dict__["pawl_tool"] = (tool, left_out)
            return cast(F, wrapper)

        return decorate(function) if function else decorate

    def _wrap_blocking(
        self, function: Callable[..., Any], tool: str, leave_out: Collection[str], on_error: Callable[[PawlError], Any]
    ) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            bound = inspect.signature(function).bind(*args, **kwargs)
            try:
                claim = self._admit(tool, snapshot(bound, leave_out), threading.Event())
            except PawlError as error:
                return on_error(error)
            if isinstance(claim, _Done):
                return claim.result
            try:
                with _running(claim):
                    result = function(*bound.args, **bound.kwargs)
            except BaseException as error:
                if claim:
                    claim.raised(error)
                raise
            if inspect.isawaitable(result):
                _disown(result, claim)
            if claim:
                claim.done(result)
            return result

        return wrapper

    def _wrap_async(
        self, function: Callable[..., Any], tool: str, leave_out: Collection[str], on_error: Callable[[PawlError], Any]
    ) -> Callable[..., Any]:
        async def wrapper(*args: Any, **kwargs: Any) -> Any:
            bound, given_up = inspect.signature(function).bind(*args, **kwargs), threading.Event()
            try:
                claim = await in_thread(functools.partial(self._admit, tool, snapshot(bound, leave_out), given_up))
            except PawlError as error:
                return on_error(error)
            finally:
                given_up.set()
            if isinstance(claim, _Done):
                return claim.result
            try:
                with _running(claim):
                    result = await function(*bound.args, **bound.kwargs)
            except BaseException as error:
                if claim:
                    await in_thread(functools.partial(claim.raised, error))
                raise
            if claim:
                await in_thread(functools.partial(claim.done, result))
            return result

        return wrapper

    def _propose(self, tool: str, arguments: Json, *, is_ours: bool, rationale: str | None = None) -> Json:
        call = {"tool": tool, "arguments": arguments, "rationale": rationale, "run_by_caller": is_ours}
        # With an id of its own it can be sent again, unless the gate may have passed and run it.
        return self._wire.send("calls", {**call, "request_id": str(uuid.uuid4())}, retry_for=OUTAGE if is_ours else 0)

    def _read(self, request: Json, deadline: float) -> Json:
        wait_ms = round(1000 * max(0, min(POLL, deadline - time.monotonic())))
        return self._wire.send(f"requests/{request['id']}?wait_ms={wait_ms}", retry_for=OUTAGE)

    def _result(self, tool: str, arguments: Json, rationale: str | None, given_up: threading.Event) -> Any:
        deadline = time.monotonic() + self._wait
        request = self._propose(tool, arguments, is_ours=False, rationale=rationale)
        while request["status"] in ("pending", "approved") and time.monotonic() < deadline and not given_up.is_set():
            request = self._read(request, deadline)
        if request["status"] not in ("done", "passed"):
            raise error_of(request)
        return request.get("result")

    def _admit(self, tool: str, arguments: Json, given_up: threading.Event) -> Claim | _Done | None:
        """None if a rule has passed the call."""
        deadline = time.monotonic() + self._wait
        request = self._propose(tool, arguments, is_ours=True)
        while request["status"] in ("pending", "approved") and not given_up.is_set():
            if request["status"] == "approved" and request["attempts"] == 0:
                if claim := self._claim(request, arguments, given_up):
                    return claim
                given_up.wait(0.5)
                request = self._read(request, 0)
            if time.monotonic() >= deadline:
                break
            request = self._read(request, deadline)
        if request["status"] == "passed":
            return None
        if request["status"] == "done":
            return _Done(request.get("result"))
        raise error_of(request)

    def _claim(self, request: Json, arguments: Json, given_up: threading.Event) -> Claim | None:
        try:
            held = self._wire.send(f"requests/{request['id']}/claim", {})
        except Refused as refusal:
            if refusal.reason in (*OVERTAKEN, "RATE_LIMITED"):
                return None
            raise
        claim = Claim(self._wire, held)
        if held["arguments"] != arguments or given_up.is_set():
            claim.report("failed", "It was given up, or other arguments were approved.")
            raise NotRun("Nothing happened: the call was given up, or is not the one that was approved.", request)
        return claim


def _disown(awaitable: Any, claim: Claim | None) -> None:
    if inspect.iscoroutine(awaitable):
        awaitable.close()
    if claim:
        claim.report("unknown", "It gave something to await, which may go on by itself.")
    raise TypeError("a blocking function gave something to await, which would outlast its claim; make it async")


def _raise(error: PawlError) -> Any:
    raise error

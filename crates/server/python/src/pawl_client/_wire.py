"""One exchange with the routes under /agent/v1."""

import asyncio
import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import TypeVar
from urllib.parse import urlsplit

from ._errors import Json, Refused, Unreachable

T = TypeVar("T")

TIMEOUT = 90.0
PASSING = (429, 502, 503, 504)


class Wire:
    """It follows no redirect and uses no proxy, so the token goes only where it was told to."""

    def __init__(self, url: str, token: str) -> None:
        self._url = urlsplit(url)
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ValueError("the gate's URL begins with http:// or https://")
        self._headers = {"Authorization": f"Bearer {token.strip()}", "Content-Type": "application/json"}

    def send(self, path: str, body: Json | None = None, *, retry_for: float = 0, timeout: float = TIMEOUT) -> Json:
        """Posts `body`, or else gets. Give `retry_for`, in seconds, only where a repeat is harmless."""
        data = None if body is None else json.dumps(body, allow_nan=False).encode()
        deadline, pause = time.monotonic() + retry_for, 0.1
        while True:
            try:
                status, answer = self._exchange(path, data, timeout)
            except (OSError, HTTPException) as error:
                status, answer = 503, {"message": str(error) or type(error).__name__}
            if status == 200:
                return answer
            if status in PASSING and time.monotonic() + pause < deadline:
                time.sleep(pause)
                pause = min(2 * pause, 2)
            elif "reason" in answer and status < 500:
                raise Refused(f"The gate refused, with {answer['reason']}: {answer['message']}.", answer["reason"])
            else:
                raise Unreachable(f"The gate gave no answer ({answer.get('message', status)}). Tell the user.")

    def _exchange(self, path: str, data: bytes | None, timeout: float) -> tuple[int, Json]:
        kind = HTTPSConnection if self._url.scheme == "https" else HTTPConnection
        connection = kind(self._url.hostname or "", self._url.port, timeout=timeout)
        try:
            connection.request("GET" if data is None else "POST", f"/agent/v1/{path}", data, self._headers)
            response = connection.getresponse()
            is_ours = response.headers.get_content_type() == "application/json"
            return (response.status, json.load(response)) if is_ours else (max(response.status, 400), {})
        finally:
            connection.close()


async def in_thread(work: Callable[[], T]) -> T:
    """On a thread of its own: a wait for a person would starve the loop's small pool."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except Exception as error:  # noqa: BLE001 - it is raised in the awaiting task
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(future)

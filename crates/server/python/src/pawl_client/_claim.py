"""The right to run one call: it is renewed while the function runs, and ends with a report."""

import contextlib
import json
import logging
import threading
from typing import Any

from ._errors import Json, NoEffect, PawlError, Refused
from ._values import to_json
from ._wire import Wire

log = logging.getLogger("pawl_client")

MAX_RESULT = 1 << 20
REPORT_PATIENCE = 30.0
# After these, nobody knows whether the other end has acted.
IN_DOUBT = ("Timeout", "Connection", "Disconnect", "Transport", "URLError", "IncompleteRead", "Protocol")


def is_in_doubt(error: BaseException | None, depth: int = 20) -> bool:
    """By the names of its kinds and of its causes' kinds, since each HTTP library has its own."""
    if error is None or depth == 0:
        return False
    kinds = " ".join(kind.__name__ for kind in type(error).__mro__)
    # urllib's HTTPError is a URLError, but an answer came.
    is_lost = any(word in kinds for word in IN_DOUBT) and type(error).__name__ != "HTTPError"
    return is_lost or is_in_doubt(error.__cause__ or error.__context__, depth - 1)


class Claim:
    def __init__(self, wire: Wire, held: Json) -> None:
        self.effect_id: str = held["effect_id"]
        self._wire, self._ticket = wire, held["ticket"]
        self._is_over = threading.Event()
        self._pause = held["lease_ms"] / 3000

    def keep(self) -> None:
        """Renews on a thread, so that a function which blocks its loop keeps its claim too."""
        threading.Thread(target=self._renew, daemon=True).start()

    def _renew(self) -> None:
        while not self._is_over.wait(self._pause):
            with contextlib.suppress(PawlError):
                self._wire.send(
                    f"requests/{self.effect_id}/renew", {"ticket": self._ticket}, timeout=max(self._pause, 1)
                )

    def done(self, result: Any) -> None:
        try:
            kept = to_json(result)
            kept = kept if len(json.dumps(kept)) <= MAX_RESULT else None
        except Exception:  # noqa: BLE001 - the outcome matters more than its result
            kept = None
        self.report("done", kept)

    def raised(self, error: BaseException) -> None:
        if isinstance(error, NoEffect):
            status = "failed"
        elif isinstance(error, Exception) and not is_in_doubt(error):
            status = "errored"
        else:
            status = "unknown"
        self.report(status, f"{type(error).__name__}: {error}"[:2000])

    def report(self, status: str, result: Any) -> None:
        """It never raises: the function has run, and its caller must hear of that first."""
        path, outcome = f"requests/{self.effect_id}/outcome", {"ticket": self._ticket, "status": status}
        try:
            try:
                self._wire.send(path, {**outcome, "result": result}, retry_for=REPORT_PATIENCE)
            except Refused:
                self._wire.send(path, outcome)
        except PawlError as error:
            log.warning("the outcome of %s was not reported, so it becomes unknown: %s", self.effect_id, error)
        finally:
            self._is_over.set()

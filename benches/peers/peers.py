"""Baselines for propose -> durable pause -> approve -> effect, in LangGraph and DBOS.
Each run works in a fresh subdirectory of --dir and prints one JSON line."""

import argparse
import json
import math
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict

Report = dict[str, Any]


class State(TypedDict):
    change: str


@cache
def opened(path: Path) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)


def effect(args: argparse.Namespace, change: str) -> None:
    """Append to the external target. Not fsynced: only the peer's own cost is timed."""
    os.write(opened(args.dir / "target"), f"{change}\n".encode())
    if args.command == "_die":
        os.kill(os.getpid(), signal.SIGKILL)


def effects(args: argparse.Namespace) -> list[str]:
    target: Path = args.dir / "target"
    return target.read_text().splitlines() if target.exists() else []


def pragmas(execute: Callable[[str], Any]) -> Report:
    journal, sync = (execute(f"PRAGMA {p}").fetchone()[0] for p in ("journal_mode", "synchronous"))
    if sync != 2:
        raise RuntimeError(f"expected synchronous=FULL (2), found {sync}")
    return {"journal_mode": journal, "synchronous": "FULL"}


class LangGraph:
    """The effect has its own node, because a resume reruns the interrupted node."""

    def __init__(self, args: argparse.Namespace) -> None:
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.graph import END, START, StateGraph
        from langgraph.types import Command, interrupt

        def review(state: State) -> Command[Any]:
            return Command(goto="apply" if interrupt(state["change"]) else END)

        def apply(state: State) -> None:
            effect(args, state["change"])

        conn = sqlite3.connect(args.dir / "state.db", check_same_thread=False)
        conn.execute("PRAGMA synchronous=FULL")
        saver = SqliteSaver(conn)
        saver.setup()
        builder = StateGraph(State).add_node(review).add_node(apply).add_edge(START, "review")
        self.graph: Any = builder.compile(checkpointer=saver)
        self.command, self.close, self.settings = Command, conn.close, pragmas(conn.execute)
        self.pauses: dict[str, str] = {}
        self.bare: bool = args.bare

    def invoke(self, key: str, value: Any) -> Any:
        return self.graph.invoke(value, {"configurable": {"thread_id": key}}, durability="sync")

    def propose(self, key: str, change: str) -> str:
        pause = self.invoke(key, {"change": change})["__interrupt__"][0]
        self.pauses.setdefault(key, pause.id)  # An approval names the first pause shown.
        return str(pause.value)

    def approve(self, key: str) -> None:
        self.invoke(key, self.command(resume=True if self.bare else {self.pauses[key]: True}))

    def recover(self, key: str) -> None:
        self.invoke(key, None)


class Dbos:
    """Publishes the proposal with set_event, then waits in recv."""

    def __init__(self, args: argparse.Namespace) -> None:
        import dbos
        from dbos import DBOS

        if args.wal:  # The journal mode is stored in the file; DBOS leaves it alone.
            with closing(sqlite3.connect(args.dir / "state.db")) as conn:
                conn.execute("PRAGMA journal_mode=WAL")
        # No Conductor key and no OTLP; this version has no admin server.
        instance = DBOS(config={
            "name": "peers", "application_version": "1", "enable_otlp": False, "log_level": "ERROR",
            "system_database_url": f"sqlite:///{args.dir / 'state.db'}",
            "notification_listener_polling_interval_sec": args.poll,
        })  # fmt: skip

        @DBOS.step()
        def apply(change: str) -> None:
            effect(args, change)

        @DBOS.workflow()
        def gate(change: str) -> None:
            DBOS.set_event("proposal", change)
            if DBOS.recv("approval", timeout_seconds=3600):
                apply(change)

        DBOS.launch()
        with instance._sys_db.engine.connect() as live:  # Private, but the real connection pool.
            self.settings = pragmas(live.exec_driver_sql) | {"poll_s": args.poll}
        self.api, self.with_id, self.gate, self.close = DBOS, dbos.SetWorkflowID, gate, DBOS.destroy
        self.handles: dict[str, dbos.WorkflowHandle[None]] = {}

    def propose(self, key: str, change: str) -> str:
        with self.with_id(key):  # The first handle waits on a future; later ones would poll.
            self.handles.setdefault(key, self.api.start_workflow(self.gate, change))
        return str(self.api.get_event(key, "proposal"))

    def approve(self, key: str) -> None:
        self.api.send(key, True, "approval")
        self.handles[key].get_result()

    def recover(self, key: str) -> None:  # launch() has already restarted pending workflows.
        self.api.retrieve_workflow(key).get_result(polling_interval_sec=0.05)


def start(args: argparse.Namespace) -> LangGraph | Dbos:
    return LangGraph(args) if args.peer == "langgraph" else Dbos(args)


def timed(n: int, clients: int, work: Callable[[str], object]) -> Report:
    def one(i: int) -> float:
        began = time.perf_counter()
        work(str(i))
        return time.perf_counter() - began

    began = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        samples = sorted(pool.map(one, range(n)))
    total = time.perf_counter() - began
    ms = {f"p{p}_ms": round(samples[math.ceil(n * p / 100) - 1] * 1e3, 3) for p in (50, 99)}
    return {"cycles": n, "seconds": round(total, 3), "cycles_per_s": round(n / total, 2)} | ms


def cycle(args: argparse.Namespace) -> Report:
    with closing(start(args)) as peer:
        peer.approve(peer.propose("-1", "-1"))  # Whatever is loaded on first use is not timed.
        report = timed(args.n, args.clients, lambda key: peer.approve(peer.propose(key, key)))
    assert sorted(map(int, effects(args))) == list(range(-1, args.n)), "each effect must run once"
    return report | peer.settings


def crash(args: argparse.Namespace) -> Report:
    runs = []
    for trial in range(args.n):
        child = argparse.Namespace(dir=args.dir / str(trial))
        child.dir.mkdir()
        flags = ["--peer", args.peer, "--dir", str(child.dir), "--poll", str(args.poll)]
        flags += ["--wal"] if args.wal else []
        for phase, expected in (("_die", -signal.SIGKILL), ("_recover", 0)):
            done = subprocess.run([sys.executable, __file__, phase, *flags], timeout=120, check=False)
            assert done.returncode == expected, f"{phase} exited with {done.returncode}"
        runs.append(len(effects(child)))
    return {"trials": args.n, "ran_twice": sum(r > 1 for r in runs), "lost": runs.count(0)}


def probe(args: argparse.Namespace) -> Report:
    """Racing approvals, state edited during a pause, and an id reused for another payload."""
    with closing(start(args)) as peer, ThreadPoolExecutor(2) as pool:
        barrier = threading.Barrier(2)

        def race(key: str) -> None:
            barrier.wait()
            peer.approve(key)

        def ran(key: str) -> list[str]:
            peer.approve(key)
            return [line for line in effects(args) if line.startswith(key)]

        keys = [f"race-{i}" for i in range(args.n)]
        for key in keys:
            list(pool.map(race, [peer.propose(key, key)] * 2))
        report: Report = {"races": args.n, "ran_twice": sum(effects(args).count(k) > 1 for k in keys)}

        if isinstance(peer, LangGraph):  # DBOS has no call that edits a workflow's inputs.
            shown = peer.propose("edit", "edit-A")
            peer.graph.update_state({"configurable": {"thread_id": "edit"}}, {"change": "edit-B"})
            report["edit_while_paused"] = {"shown": shown, "ran": ran("edit")}

        both = [peer.propose("paused", f"paused-{p}") for p in "AB"]
        report["reuse_while_paused"] = {"shown": both, "ran": ran("paused")}

        peer.propose("done", "done-A")
        peer.approve("done")
        if isinstance(peer, LangGraph):
            del peer.pauses["done"]  # Approve the new pause, not the finished one.
        report["reuse_after_done"] = {"shown": peer.propose("done", "done-B"), "ran": ran("done")}
    return report


def main() -> None:
    commands = {"cycle": (cycle, 300), "crash": (crash, 20), "probe": (probe, 20)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=[*commands, "_die", "_recover"], metavar="|".join(commands))
    parser.add_argument("--peer", choices=["langgraph", "dbos"], required=True)
    parser.add_argument("--n", type=int, help="cycles or trials")
    parser.add_argument("--clients", type=int, default=1, help="threads that run cycles at once")
    parser.add_argument("--dir", type=Path, required=True)
    parser.add_argument("--poll", type=float, default=1.0, help="DBOS polling, seconds (min 0.001)")
    parser.add_argument("--wal", action="store_true", help="put DBOS's database in WAL mode")
    parser.add_argument("--bare", action="store_true", help="LangGraph: resume without interrupt id")
    args = parser.parse_args()
    if args.n is not None and args.n < 1:
        parser.error("--n must be positive")

    # Drop inherited settings that could switch on tracing or a hosted service.
    for name in [k for k in os.environ if k.startswith(("LANGSMITH", "LANGCHAIN", "DBOS", "OTEL"))]:
        del os.environ[name]
    os.environ.update(LANGSMITH_TRACING="false", OTEL_SDK_DISABLED="true")

    if args.command not in commands:  # One half of a crash trial.
        with closing(start(args)) as peer:
            if args.command == "_die":
                peer.approve(peer.propose("trial", "trial"))
            else:
                peer.recover("trial")
        return
    run, default_n = commands[args.command]
    args.n = args.n or default_n
    args.dir.mkdir(parents=True, exist_ok=True)
    args.dir = Path(tempfile.mkdtemp(prefix=f"{args.command}-", dir=args.dir)).resolve()
    head = {"peer": args.peer, "version": version(args.peer)}
    print(json.dumps(head | run(args)))


if __name__ == "__main__":
    main()

"""pawl-client against a running gate, which has the tools act and echo."""

import asyncio
import dataclasses
import decimal
import json
import os
import subprocess
import time
import tomllib
import unittest

import pawl_client
from pawl_client import Pawl

pawl = Pawl(wait=0)
gated = pawl.gated(name="act")


def command(*arguments):
    return json.loads(
        subprocess.run([os.environ["PAWL"], "--json", *arguments], capture_output=True, check=False).stdout
    )


@dataclasses.dataclass
class Line:
    price: decimal.Decimal


class Corners(unittest.TestCase):
    def test_each_refusal_is_its_own_exception_and_nothing_runs(self):
        act = gated(lambda what: self.fail(what))
        with self.assertRaisesRegex(pawl_client.Denied, "NEVER. Not that."):
            act("forbidden")
        with self.assertRaises(pawl_client.StillWaiting) as waiting:
            act("ask")
        with self.assertRaises(TypeError):
            act(object())

        async def reject_meanwhile():
            patient = asyncio.create_task(
                asyncio.to_thread(Pawl().gated(name="act")(lambda what: self.fail(what)), "ask")
            )
            await asyncio.sleep(2)
            command("reject", waiting.exception.request["id"], "--why", "Not today.")
            await patient

        with self.assertRaisesRegex(pawl_client.Rejected, "Not today."):
            asyncio.run(reject_meanwhile())

    def test_a_pass_has_no_effect_id_and_the_gate_runs_its_own_tools(self):
        self.assertIsNone(gated(lambda what: pawl_client.effect_id())("look"))
        self.assertEqual(Pawl().call("echo", {"n": 1})["arguments"], {"n": 1})
        self.assertEqual(asyncio.run(Pawl().acall("echo", {"n": 2}))["arguments"], {"n": 2})

    def test_an_async_function_keeps_its_claim_while_it_blocks_and_gets_its_own_copies(self):
        lines = [Line(decimal.Decimal("0.10"))]

        @gated
        async def act(what, lines=(), express=False):
            time.sleep(4)  # noqa: ASYNC251
            return command("show", pawl_client.effect_id()), lines

        shown, given = asyncio.run(act("slowly", lines))
        self.assertEqual(shown["status"], "approved")
        self.assertEqual(shown["content"]["arguments"], {"what": "slowly", "lines": [{"price": 0.1}], "express": False})
        self.assertTrue(given == lines and given[0] is not lines[0])

    def test_an_exception_is_raised_and_reported_by_its_kind(self):
        for error, status in [(ValueError, "errored"), (TimeoutError, "unknown"), (pawl_client.NoEffect, "failed")]:

            @gated
            def act(what):
                raise error(pawl_client.effect_id())  # noqa: B023

            with self.assertRaises(error) as raised:
                act(status)
            self.assertEqual(command("show", str(raised.exception))["status"], status)

    def test_the_table_is_toml_whatever_the_docstring_holds(self):
        @pawl.gated(leave_out=["context"])
        def pay(context: object, to: list[str], note: str | None = None):
            """Says "hi" \\ 👋."""

        table = tomllib.loads(pawl_client.tool_table(pay))["tools"]["pay"]
        self.assertEqual((table["description"], table["schema"]["required"]), ('Says "hi" \\ 👋.', ["to", "note"]))


unittest.main()

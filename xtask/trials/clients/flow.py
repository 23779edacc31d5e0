"""An agent's whole flow through the official Python client, in the folder that the suite prepared."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

PAWL = os.environ["PAWL"]
FOLDER = Path(os.environ["PAWL_FOLDER"])
DOCS = FOLDER / "docs"


def pawl(*arguments):
    command = [PAWL, "--json", *arguments, "--key", "approver.key"]
    return json.loads(subprocess.run(command, cwd=FOLDER, stdout=subprocess.PIPE, check=False).stdout)


async def approve(request, *more):
    return await asyncio.to_thread(pawl, "approve", request["id"], "--digest", request["digest"], *more)


async def call(client, tool, *, is_error=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert bool(result.is_error) == is_error, result
    return result.structured_content


async def settings(client):
    listed = await call(client, "get_settings")
    assert {it["field"]: it["value"] for it in listed["settings"]} == {"max_parallel": 2, "require_signed": True}

    denied = await call(client, "propose_release", is_error=True, require_signed=False, rationale="Faster.")
    assert (denied["status"], denied["policy_code"]) == ("denied", "SIGNED_ARTIFACTS_REQUIRED")

    unwanted = await call(client, "propose_release", max_parallel=8, rationale="Much faster.")
    assert (await call(client, "withdraw_request", id=unwanted["id"]))["status"] == "cancelled"

    request = await call(client, "propose_release", max_parallel="3", require_signed=None, rationale="Long queue.")
    assert request["status"] == "pending"
    assert "max_parallel = 2" in (FOLDER / "release.toml").read_text()
    outcome, _ = await asyncio.gather(call(client, "get_request", id=request["id"], wait_seconds=30), approve(request))
    assert outcome["status"] == "done"
    assert "max_parallel = 3" in (FOLDER / "release.toml").read_text()


async def files(client):
    assert (await call(client, "docs_read_text_file", path=str(DOCS / "hello.txt")))["content"] == "hello\n"
    for tool, more in [("docs_read_text_file", {}), ("docs_write_file", {"content": "x"})]:
        denied = await call(client, tool, is_error=True, path=str(DOCS / ".env"), **more)
        assert denied["policy_code"] == "SECRET_FILE"

    note = DOCS / "note.txt"
    request = await call(client, "docs_write_file", path=str(note), content="once", rationale="A note.")
    assert request["status"] == "pending"
    assert not note.exists()
    assert (await approve(request))["attempts"] == 1
    assert note.read_text() == "once"
    note.unlink()
    outcome = await call(client, "get_request", id=request["id"])
    assert (outcome["status"], note.exists()) == ("done", False)
    assert "note.txt" in outcome["result"]["content"][0]["text"]


async def lost_call(client):
    # Opening a pipe blocks until the server has opened it too, so the kill falls inside the call.
    pipe = DOCS / "pipe"
    os.mkfifo(pipe)
    edit = {"path": str(pipe), "edits": [{"oldText": "a", "newText": "b"}]}
    request = await call(client, "docs_edit_file", request_id="first", **edit)
    await approve(request, "--no-wait")
    with await asyncio.to_thread(pipe.open, "w"):
        os.kill(int((FOLDER / "upstream.pid").read_text()), signal.SIGKILL)
        assert (await call(client, "get_request", id=request["id"], wait_seconds=30))["status"] == "unknown"

    again = await call(client, "docs_edit_file", is_error=True, request_id="second", **edit)
    assert (again["id"], again["status"]) == (request["id"], "unknown")
    assert (await call(client, "docs_read_text_file", path=str(DOCS / "hello.txt")))["content"] == "hello\n"


async def main(transport, mode, protocol):
    if transport == "stdio":
        server = StdioServerParameters(command=PAWL, args=["mcp", "--agent", "bot"], cwd=FOLDER)
    else:
        headers = {"Authorization": f"Bearer {os.environ['PAWL_TOKEN']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
        server = streamable_http_client(os.environ["PAWL_URL"], http_client=http)

    async with Client(server, mode=mode) as client:
        assert client.protocol_version == protocol
        names = {tool.name for tool in (await client.list_tools()).tools}
        ours = {"propose_release", "get_settings", "get_request", "withdraw_request"}
        assert names == ours | {"docs_read_text_file", "docs_write_file", "docs_edit_file"}
        try:
            await client.call_tool("docs_move_file", {})
        except MCPError:
            pass
        else:
            raise AssertionError("a tool that is not listed was called")

        await settings(client)
        await files(client)
        await lost_call(client)


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 120))

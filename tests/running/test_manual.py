"""The examples in docs/deployment.md and docs/rights.md."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import httpx
from websockets.asyncio.client import connect

from support import free_port, until
from support.server import WAITROW, environment
from waitrow.engine import Engine
from waitrow.engine.db.private import installations

DOCS = Path(__file__).parents[2] / "docs"


def example(page, containing):
    blocks = re.findall(r"```\w+\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    return next(block for block in blocks if containing in block)


def shell(script, folder, **variables):
    path = os.pathsep.join(map(str, [Path(WAITROW).parent, max(installations().items())[1], os.defpath]))
    env = environment(PATH=path, **variables)
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=env, text=True)


async def test_the_tokens_sign_in(server, tmp_path):
    secret = server.env["WAITROW_JWT_SECRET"]
    tokens = shell(example("rights.md", "waitrow token"), tmp_path, WAITROW_JWT_SECRET=secret).split()
    callers = [(await server.graphql("{ me { id } }", token=token))["data"]["me"]["id"] for token in tokens]
    assert callers == ["scanner-7", "wall", "ann"]


async def test_a_backup_restores(engine, database_url, empty_database_url, tmp_path):
    await engine.create_escalation(signal_key="kept", role="bin")
    urls = {"WAITROW_DATABASE_URL": database_url, "NEW_DATABASE_URL": empty_database_url}
    shell(example("deployment.md", "pg_dump"), tmp_path, **urls)
    async with Engine.connect(empty_database_url) as restored:
        assert (await restored.resolve_escalation({"signal_key": "kept"}, {})).ok


async def test_requests_and_streams_pass_through_nginx(server, tmp_path):
    port = free_port()
    site = example("deployment.md", "proxy_pass")
    site = site.replace(":8000", f":{server.port}").replace("listen 80", f"listen 127.0.0.1:{port}")
    temporary = "".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} {site} }}"
    )
    program = shutil.which("nginx") or "/usr/sbin/nginx"
    nginx = subprocess.Popen([program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"])
    url, signed_in = f"127.0.0.1:{port}", {"Authorization": f"Bearer {server.token(admin=True)}"}
    live = {"query": "subscription { queues { role } }"}
    try:
        await until((tmp_path / "pid").exists)
        async with (
            httpx.AsyncClient(headers=signed_in | {"Accept": "text/event-stream"}, trust_env=False) as client,
            client.stream("POST", f"http://{url}/graphql", json=live, timeout=30) as stream,
        ):
            lines = stream.aiter_lines()
            while '"queues"' not in await anext(lines):
                pass
        options = {"subprotocols": ["graphql-transport-ws"], "origin": f"http://{url}", "proxy": None}
        async with connect(f"ws://{url}/graphql", **options) as websocket:
            await websocket.send(json.dumps({"type": "connection_init", "payload": signed_in}))
            assert json.loads(await websocket.recv())["type"] == "connection_ack"
    finally:
        nginx.terminate()
        nginx.wait()

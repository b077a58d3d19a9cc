"""The examples and tables in docs/http-and-mcp.md."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from interfaces.scenarios import has

from support.server import WAITROW
from waitrow.engine import Outcome
from waitrow.gql.mcp.tools import TOOLS
from waitrow.gql.rest.answers import Failure
from waitrow.gql.rest.routes import status_of

PAGE = (Path(__file__).parents[2] / "docs" / "http-and-mcp.md").read_text()


def test_the_examples_print_what_they_say(shared, namespace):
    page = PAGE.replace("http://127.0.0.1:8000", shared.url)
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    [program] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    expected = [
        json.loads(line.replace(", ...", "")) for line in re.findall(r"^# (.*)", script, re.MULTILINE)
    ]
    script = re.sub(r"(?m)^# .*", "echo", script).replace("--role bin", f"--role bin --namespace {namespace}")
    path = os.pathsep.join([str(Path(WAITROW).parent), os.environ["PATH"]])
    output = subprocess.check_output(
        ["sh", "-ec", f'{script}"$0" -c "$1"', sys.executable, program],
        env=shared.env | {"PATH": path, "no_proxy": "*"},
        cwd=shared.cwd,
        text=True,
    )
    *answers, printed = output.splitlines()
    assert len(expected) == 8
    assert has([*map(json.loads, answers)], expected), output
    assert printed == "ORD-1"


def test_the_table_of_status_codes_is_the_servers():
    rows = re.findall(r"^\| (\d{3}) \| (.*)", PAGE, re.MULTILINE)
    listed = {outcome: int(code) for code, text in rows for outcome in re.findall(r"`([a-z-]+)`", text)}
    assert set(Outcome) - set(listed) == {"updated"}
    assert listed == {each: status_of(Failure(each, code < 400, "", [])) for each, code in listed.items()}


def test_every_tool_is_listed():
    assert [name for name in TOOLS if f"`{name}`" not in PAGE] == []

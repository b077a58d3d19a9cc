"""The README's first screen, typed into a shell."""

import json
import sys

import pytest

from support import free_port
from support.manual import Page, shell


@pytest.mark.slow
def test_a_newcomer_gets_from_the_readme_to_a_woken_workflow(tmp_path):
    _, flows, commands = Page("README.md").blocks()
    port = free_port()
    (tmp_path / "flows.py").write_text(flows)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    *steps, last = commands.replace(":8000", f":{port}").splitlines()
    script = [
        "trap 'kill $!; wait' EXIT",
        *steps,
        # A person takes longer to type the last line than the workflow takes to finish.
        f"for _ in $(seq 300); do {last.partition('#')[0]} | grep COMPLETED && break; sleep 0.1; done",
    ]

    output = shell("\n".join(script), tmp_path, WAITROW_DATA_DIR=tmp_path / "data", WAITROW_PORT=port)

    started, *_, finished = [json.loads(line)["data"] for line in output.splitlines() if line.startswith("{")]
    assert started == {"startWorkflow": {"outcome": "CREATED"}}
    assert finished == {"workflow": {"status": "COMPLETED", "result": ["bag-1", "bag-2"]}}

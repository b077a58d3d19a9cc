"""The README's first screen, typed into a shell, and the links of every page."""

import json
import re
import subprocess
import sys
from pathlib import Path

from support.server import environment
from support.waiting import free_port

ROOT = Path(__file__).parents[2]


def test_a_newcomer_gets_from_the_readme_to_a_woken_workflow(tmp_path):
    blocks = re.findall(r"```\w+\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    _, flows, commands = blocks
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
    env = environment(WAITROW_DATA_DIR=tmp_path / "data", WAITROW_PORT=port, no_proxy="localhost")

    output = subprocess.check_output(["bash", "-c", "\n".join(script)], cwd=tmp_path, env=env, text=True)

    started, *_, finished = [json.loads(line)["data"] for line in output.splitlines() if line.startswith("{")]
    assert started == {"startWorkflow": {"outcome": "CREATED"}}
    assert finished == {"workflow": {"status": "COMPLETED", "result": ["bag-1", "bag-2"]}}


def test_every_link_in_the_manual_leads_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name} links to {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name} links to {target}#{anchor}"

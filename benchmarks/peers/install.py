"""The peers, installed once into the user's cache folder."""

import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from platformdirs import user_cache_path

HERE = Path(__file__).parent
CACHE = user_cache_path("waitrow")
HOME = CACHE / "peers"
PYTHON = HOME / "venv/bin/python"
_PROGRAMS = [HOME / "node/bin", HERE.parents[1] / ".tools/temporal/bin", CACHE / "temporal/bin"]
ENV = {
    "PATH": os.pathsep.join([*map(str, _PROGRAMS), os.environ["PATH"]]),
    "NODE_PATH": str(HOME / "node_modules"),
    "NODE_ENV": "production",
    "GRAPHILE_ENV": "production",
    "NODE_NO_WARNINGS": "1",
    "HMSH_LOGLEVEL": "error",
}


def program(name):
    return shutil.which(name, path=ENV["PATH"])


def _run(*command):
    subprocess.run(command, check=True, cwd=HOME, env=os.environ | ENV, stdout=sys.stderr)


def _version(name):
    return subprocess.check_output([program(name), "--version"], text=True).strip()


def _conda(package, prefix):
    if not program("micromamba"):
        sys.exit(f"The peers need {package}. Put it or `micromamba` on the PATH.")
    _run("micromamba", "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge", package)


def _when_changed(manifest, *commands):
    stamp, wanted = HOME / f"{manifest}.installed", (HERE / manifest).read_text()
    if not stamp.exists() or stamp.read_text() != wanted:
        (HOME / manifest).write_text(wanted)
        for command in commands:
            _run(*command)
        stamp.write_text(wanted)


def install():
    """Install whatever is missing, and name the versions."""
    HOME.mkdir(parents=True, exist_ok=True)
    if not program("temporal"):
        _conda("temporalio-cli", CACHE / "temporal")
    if not program("node") or int(_version("node")[1:].split(".")[0]) < 22:  # PostGraphile's oldest.
        _conda("nodejs=24", HOME / "node")
    _when_changed(
        "requirements.txt",
        [sys.executable, "-m", "venv", "venv"],
        [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt"],
    )
    _when_changed("package.json", ["npm", "install", "--no-audit", "--no-fund", "--loglevel=error"])

    folders = [str(folder) for folder in HOME.glob("venv/lib/*/site-packages")]
    found = {package.name: package.version for package in distributions(path=folders)}
    versions = [f"{name} {found[name]}" for name in ("absurd-sdk", "dbos", "temporalio")]
    for name in ("@hotmeshio/hotmesh", "postgraphile"):
        package = json.loads((HOME / "node_modules" / name / "package.json").read_text())
        versions.append(f"{name} {package['version']}")
    return ", ".join([*versions, _version("temporal"), f"Node {_version('node')}"])

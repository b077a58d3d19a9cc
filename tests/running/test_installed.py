"""waitrow as users get it: outside the checkout, beside PyPI's `gql` client."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import flows
from support.server import environment

ROOT = Path(__file__).parents[2]
CLIENT = """
import sys
from gql import Client, gql
from gql.transport.httpx import HTTPXTransport
import waitrow.engine
transport = HTTPXTransport(sys.argv[1], headers={"Authorization": f"Bearer {sys.argv[2]}"}, trust_env=False)
print(Client(transport=transport).execute(gql("{ me { id } }"))["me"]["id"], waitrow.engine.__file__)
"""

pytestmark = pytest.mark.timeout(900)


def run(*command, **options):
    return subprocess.check_output([str(part) for part in command], text=True, **options).strip()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree's package."""
    folder = tmp_path_factory.mktemp("source")
    for name in ("engine", "gql"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com")
    run(*git, "init", "--quiet")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Release")
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-I", "-m", "build", "--outdir", folder, source)  # By way of the sdist.
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-I", "-m", "venv", folder)
    return folder


def test_the_wheel_holds_every_file_and_only_the_waitrow_package(wheel, source):
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {
        f"waitrow/{name}" for name in run("git", "-C", source, "ls-files", "engine", "gql").split()
    }


@pytest.mark.parametrize("origin", ["wheel", "git"])
async def test_it_runs_the_main_job(origin, wheel, source, venv, start_server, tmp_path):
    pip = (venv / "bin/pip", "--quiet", "--disable-pip-version-check")
    run(*pip, "uninstall", "--yes", "waitrow")
    run(
        *pip,
        "install",
        "--no-compile",
        "gql[httpx]",
        wheel if origin == "wheel" else f"git+{source.as_uri()}",
    )
    (tmp_path / "flows.py").write_text(flows.SOURCE)
    unset = {"WAITROW_DATABASE_URL": None, "WAITROW_JWT_SECRET": None}
    server = start_server("--workflows", "flows", env=unset, program=venv / "bin/waitrow")
    env = environment(WAITROW_DATA_DIR=tmp_path / "data")
    token = run(venv / "bin/waitrow", "token", "--sub", "ann", "--role", "bin", env=env)

    await flows.fill_a_bin(server, token)

    assert (tmp_path / "notes").read_text() == "woke bin-1\n"
    answer = run(venv / "bin/python", "-c", CLIENT, f"{server.url}/graphql", token, cwd=tmp_path)
    assert answer.startswith(f"ann {venv}")
    async with server.client() as client:
        assert (await client.get("/")).status_code == 200

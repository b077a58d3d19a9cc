import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from support import free_port

INSTALLED = Path(__file__).parents[2] / ".tools/temporal/bin"


class DevServer:
    """Temporal's dev server on loopback. With `durable`, its state survives `kill`."""

    def __init__(self, folder, durable=False):
        self.program = shutil.which("temporal", path=os.pathsep.join([str(INSTALLED), os.environ["PATH"]]))
        if not self.program:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs Temporal's CLI.")
        port = free_port()
        self.address = f"127.0.0.1:{port}"
        self.log = folder / "temporal.log"
        self.env = {"HOME": str(folder), "DO_NOT_TRACK": "1", "TEMPORAL_VERSION_CHECK_DISABLED": "true"}
        self.options = [
            *("--headless", "--ip", "127.0.0.1", "--port", str(port)),
            *("--http-port", str(free_port()), "--metrics-port", str(free_port())),
            *(("--db-filename", str(folder / "temporal.db")) if durable else ()),
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with self.log.open("ab") as output:
            self.process = subprocess.Popen(
                [self.program, "server", "start-dev", *self.options],
                env=self.env,
                stdout=output,
                stderr=output,
            )
        probe = [
            self.program,
            "operator",
            "namespace",
            "describe",
            "-n",
            "default",
            "--address",
            self.address,
        ]
        deadline = time.monotonic() + 90
        while subprocess.run(probe, env=self.env, capture_output=True).returncode:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                pytest.fail(self.log.read_text())
            time.sleep(0.2)

    def kill(self):
        self.process.kill()
        self.process.wait()

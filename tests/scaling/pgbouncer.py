import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from support import free_port

CONFIG = """
[databases]
* = host=127.0.0.1 port={postgres}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users.txt
pool_mode = transaction
default_pool_size = 3
; So that a client seldom gets the same server connection twice running.
server_round_robin = 1
{more}
"""


@contextmanager
def pgbouncer(cluster, user, more=""):
    """The port of a PgBouncer in transaction mode in front of `cluster`."""
    program = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`make test` installs PgBouncer.")
    port = free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "pgbouncer.ini").write_text(CONFIG.format(postgres=cluster.port, port=port, more=more))
        (folder / "users.txt").write_text(f'"{user}" ""\n')
        for path in (folder, *folder.iterdir()):
            path.chmod(0o755)
        with (folder / "log").open("wb") as log:
            # Like Postgres, it refuses to run as root.
            process = subprocess.Popen(
                [program, "pgbouncer.ini"], cwd=folder, stderr=log, **cluster.programs.account
            )
        try:
            deadline = time.monotonic() + 60
            while not _accepts(port):
                assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.02)
            yield port
        finally:
            process.kill()
            process.wait()


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

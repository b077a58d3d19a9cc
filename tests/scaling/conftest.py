"""Every test here runs as a role with no special rights, on a database that starts empty."""

import pytest
from scaling.hosting import CREATE_ROLE, Provider
from scaling.pgbouncer import pgbouncer

from support import Cluster
from support.postgres import execute, run


@pytest.fixture(scope="session")
def provider():
    with Cluster() as cluster, pgbouncer(cluster, "app") as port:
        run(execute(cluster.url, CREATE_ROLE))
        yield Provider(cluster, port)

"""What the tests share: real databases, real server processes, and waiting for conditions."""

from .postgres import Cluster
from .server import Server
from .waiting import blocked, free_port, until

__all__ = ["Cluster", "Server", "blocked", "free_port", "until"]

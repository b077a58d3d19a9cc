"""How far behind the database's work is."""

from dataclasses import dataclass


@dataclass(slots=True)
class Health:
    """In seconds and runs, across every namespace."""

    timer_lag: float
    feed_lag: float
    runnable_workflows: int
    stuck_workflows: int

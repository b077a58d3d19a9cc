"""What the interfaces of one running app share."""

from dataclasses import dataclass

from waitrow.engine import Engine

from ..settings import Settings
from .metrics import Metrics
from .sign_in import SignIn


@dataclass(frozen=True, slots=True)
class Instance:
    settings: Settings
    engine: Engine
    sign_in: SignIn
    metrics: Metrics

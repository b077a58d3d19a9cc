"""What this release puts in a database, and how a database's ledger compares with it."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path

from ..core.errors import SetupError

ENGINE = Path(__file__).parents[1]
ROUTINES = "routines"
RELEASE = "(release)"

Ledger = dict[str, str]


def checksum(script: str) -> str:
    return hashlib.sha256(script.encode()).hexdigest()[:16]


def routine_files(root: Path = ENGINE) -> list[Path]:
    """The files that the manifest names, each at its first mention. Only a glob may match nothing."""
    files: list[Path] = []
    for line in map(str.strip, (root / "routines.txt").read_text("utf-8").splitlines()):
        if line and not line.startswith("#"):
            files += sorted(root.glob(line)) if "*" in line else [root / line]
    return [*dict.fromkeys(files)]


def _numbers(stamp: str) -> list[int]:
    return [*map(int, stamp.split("."))]


@dataclass(frozen=True)
class Release:
    version: str
    migrations: dict[str, str]
    routines: str

    @cached_property
    def stamp(self) -> str:
        """Orders releases: the version's three numbers, then the count of migrations."""
        return ".".join([*re.findall(r"\d+", self.version)[:3], str(len(self.migrations))])

    def outdated_by(self, ledger: Ledger) -> str | None:
        """How the database is ahead of this release, if it is."""
        theirs = ledger.get(RELEASE, "0")
        if unknown := ledger.keys() - {*self.migrations, ROUTINES, RELEASE}:
            cause = f"it has migration {max(unknown)}"
        elif _numbers(theirs) > _numbers(self.stamp):
            cause = f"it was upgraded by {theirs.rpartition('.')[0]}"
        else:
            return None
        return f"The database is newer than this waitrow ({self.version}): {cause}. Upgrade waitrow."

    def next_step(self, ledger: Ledger) -> tuple[str, str] | None:
        """The name and text of the first script that the database lacks."""
        if reason := self.outdated_by(ledger):
            raise SetupError(reason)
        scripts = {**dict(sorted(self.migrations.items())), ROUTINES: self.routines}
        missing = [name for name, script in scripts.items() if ledger.get(name) != checksum(script)]
        for name in missing:
            if name in ledger and name != ROUTINES:
                raise SetupError(
                    f"The database was made by a waitrow whose migration {name} differs from this one's. "
                    "Run that version, or use a new database."
                )
        return (missing[0], scripts[missing[0]]) if missing else None


@cache
def installed() -> Release:
    migrations = {path.stem: path.read_text("utf-8") for path in ENGINE.glob("db/migrations/*.sql")}
    routines = "\n".join(path.read_text("utf-8") for path in routine_files())
    return Release(version("waitrow"), migrations, routines)

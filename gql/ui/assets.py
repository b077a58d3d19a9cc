"""GraphiQL's libraries: which files, pinned how, and fetching them for closed networks."""

import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from waitrow.engine import SetupError


@dataclass(frozen=True)
class Asset:
    """One file of an npm package, pinned by its hash."""

    package: str
    file: str
    sha384: str

    @property
    def path(self) -> str:
        return f"{self.package}/{self.file}"

    def tag(self, base: str) -> str:
        pin = f'integrity="sha384-{self.sha384}" crossorigin="anonymous"'
        if self.file.endswith(".css"):
            return f'<link rel="stylesheet" href="{base}/{self.path}" {pin}>'
        return f'<script defer src="{base}/{self.path}" {pin}></script>'


# GraphiQL 4 is the last to ship as one file. Later versions need a bundler or a module CDN.
ASSETS = (
    Asset(
        "react@18.3.1",
        "umd/react.production.min.js",
        "DGyLxAyjq0f9SPpVevD6IgztCFlnMF6oW/XQGmfe+IsZ8TqEiDrcHkMLKI6fiB/Z",
    ),
    Asset(
        "react-dom@18.3.1",
        "umd/react-dom.production.min.js",
        "gTGxhz21lVGYNMcdJOyq01Edg0jhn/c22nsx0kyqP0TxaV5WVdsSH1fSDUf5YJj1",
    ),
    Asset(
        "graphiql@4.1.2",
        "dist/index.umd.js",
        "9XdHu7ajgGJziD4J1zNBKQ842Q/+zZfDv+ib1eMhZWBH6hPAs806x+Jbcf0yNO6B",
    ),
    Asset(
        "graphiql@4.1.2",
        "dist/style.css",
        "1el1QShFBnnXTx9x/Cprg82hZWKt0ry29OAYIXt05swbi0KcZDFoj0CWguMpopJr",
    ),
)


def fetch_graphiql(directory: Path) -> None:
    """Fill `directory` with GraphiQL's libraries, from whichever registry npm is set to use."""
    npm = shutil.which("npm")
    if npm is None:
        raise SetupError("Fetching GraphiQL needs npm, which comes with Node.js. Install it and try again.")
    packages = sorted({asset.package for asset in ASSETS})
    with TemporaryDirectory() as scratch:
        command = [npm, "pack", "--loglevel=error", "--pack-destination", scratch, *packages]
        packed = subprocess.run(command, capture_output=True, text=True, check=False)
        if packed.returncode:
            raise SetupError(f"npm could not fetch GraphiQL:\n{packed.stderr.strip()}")
        for asset in ASSETS:
            with tarfile.open(Path(scratch, f"{asset.package.replace('@', '-')}.tgz")) as archive:
                member = archive.extractfile(f"package/{asset.file}")
                assert member is not None
                target = directory / asset.path
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(member.read())

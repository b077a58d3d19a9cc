"""The two pages that waitrow serves: the board and GraphiQL. Both use only the public API."""

import shutil
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from waitrow.engine.errors import SetupError

STATIC = Path(__file__).with_name("static")
CDN = "https://unpkg.com"

_BOARD_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
# GraphiQL's editor writes inline styles, and its stylesheet embeds its fonts.
_GRAPHIQL_POLICY = (
    "default-src 'none'; script-src 'self' {scripts}; style-src 'self' 'unsafe-inline' {styles}; "
    "font-src data:; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


class PageSettings(Protocol):
    @property
    def graphiql_dir(self) -> Path | None: ...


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
        "graphql-ws@6.5.0",
        "umd/graphql-ws.min.js",
        "5L66+YsA9LACSWw3UWkZG++qvBGA71Rb0BitqIv83GEH2m1Ug6ANxUSv9hYW278w",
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


class _Revalidated(StaticFiles):
    """Has browsers check each file, so that an upgrade never mixes old modules with new."""

    def file_response(self, *args: Any, **kwargs: Any) -> Response:
        response = super().file_response(*args, **kwargs)
        response.headers["Cache-Control"] = "no-cache"
        return response


def routes(settings: PageSettings) -> list[BaseRoute]:
    """The board at `/`, and the files that both pages load."""
    html = (STATIC / "board.html").read_text(encoding="utf-8")

    async def board(request: Request) -> Response:
        return _page(html, _BOARD_POLICY)

    served: list[BaseRoute] = [Route("/", board)]
    for folder in ("board", "graphiql"):
        served.append(Mount(f"/static/{folder}", _Revalidated(directory=STATIC / folder)))
    if directory := settings.graphiql_dir:
        if missing := [asset.path for asset in ASSETS if not (directory / asset.path).is_file()]:
            raise SetupError(f"{directory} lacks {missing[0]}. Run: waitrow graphiql-assets {directory}")
        for package in {asset.package for asset in ASSETS}:
            served.append(Mount(f"/static/npm/{package}", StaticFiles(directory=directory / package)))
    return served


def graphiql(settings: PageSettings, request: Request) -> Response:
    """GraphiQL, with its libraries from `graphiql_dir` or else from the CDN."""
    base = "static/npm" if settings.graphiql_dir else CDN
    remote = [] if settings.graphiql_dir else [f"{CDN}/{asset.path}" for asset in ASSETS]
    policy = _GRAPHIQL_POLICY.format(
        scripts=" ".join(url for url in remote if url.endswith(".js")),
        styles=" ".join(url for url in remote if url.endswith(".css")),
    )
    html = (STATIC / "graphiql.html").read_text(encoding="utf-8")
    return _page(html.replace("<!-- assets -->", "\n".join(asset.tag(base) for asset in ASSETS)), policy)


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


def _page(html: str, policy: str) -> Response:
    headers = {
        "Content-Security-Policy": policy,
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }
    return HTMLResponse(html, headers=headers)

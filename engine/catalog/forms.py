"""Forms and knowledge: immutable versions that rows refer to."""

from typing import Any

from ..calls.commands import Commands, refused
from ..calls.session import arguments
from ..calls.verdicts import check_schema
from ..core.errors import BadInput
from ..core.models import Form, FormResult, Knowledge, KnowledgeResult


class Catalog(Commands):
    async def save_form(self, role: str, schema: Any, item_schema: Any = None) -> FormResult:
        """Append a version of a role's form, unless it equals the latest."""
        try:
            clean = arguments({"role": role, "schema": schema}, item_schema=item_schema)
            check_schema("schema", clean["schema"])
            if item_schema is not None:
                check_schema("itemSchema", clean["item_schema"])
        except BadInput as error:
            return refused(error).carrying(FormResult, Form)
        return (await self._submit("save_form", {"detail": clean})).carrying(FormResult, Form)

    async def form(self, role: str, version: int | None = None) -> Form | None:
        """A version of a role's form, by default the latest."""
        clean = arguments({"role": role}, version=version)
        return await self._read(Form | None, "read_form", clean["role"], clean.get("version"))

    async def save_knowledge(self, domain: str, key: str, data: Any) -> KnowledgeResult:
        """Append a version of a knowledge entry, unless it equals the latest."""
        try:
            answer = await self._submit(
                "save_knowledge", {"detail": arguments({"domain": domain, "key": key, "data": data})}
            )
        except BadInput as error:
            answer = refused(error)
        return answer.carrying(KnowledgeResult, Knowledge)

    async def knowledge(self, domain: str, key: str, version: int | None = None) -> Knowledge | None:
        """A version of a knowledge entry, by default the latest. Only admins read these directly."""
        clean = arguments({"domain": domain, "key": key}, version=version)
        return await self._read(
            Knowledge | None, "read_knowledge", clean["domain"], clean["key"], clean.get("version")
        )

"""Automatic persisted queries. tests/clients has them through Apollo and urql."""

import json
from hashlib import sha256

import pytest

from support.streams import websocket
from waitrow.gql.execution.persisted import KEPT_CHARACTERS, LONGEST, PersistedQueries, PersistedQueryNotFound
from waitrow.gql.execution.request import Request


def hashed(query):
    return {"persistedQuery": {"version": 1, "sha256Hash": sha256(query.encode()).hexdigest()}}


def code(response):
    return response.status_code, response.json()["errors"][0]["extensions"]["code"]


async def test_a_hash_stands_for_its_text_on_each_transport(shared, token, namespace):
    query, answer = f"{{ me {{ id }} }} # é {namespace}", {"data": {"me": {"id": "ann"}}}
    extensions = hashed(query)
    async with shared.client(token()) as client, shared.client() as nobody:
        post = {"url": "/graphql", "json": {"extensions": extensions}}
        await nobody.post("/graphql", json={"query": query, "extensions": extensions})
        assert code(await client.post(**post)) == (200, "PERSISTED_QUERY_NOT_FOUND")
        assert (
            await client.post("/graphql", json={"query": query, "extensions": extensions})
        ).json() == answer
        assert (await client.post(**post)).json() == answer
        assert (await client.get("/graphql", params={"extensions": json.dumps(extensions)})).json() == answer
        assert code(await nobody.post(**post)) == (401, "UNAUTHENTICATED")
    async with websocket(shared, token()) as socket:
        await socket.send(type="subscribe", id="1", payload={"extensions": extensions})
        assert await socket.next("1") == {"id": "ann"}


async def test_a_persisted_mutation_still_needs_post(shared, token):
    query = 'mutation { cancelEscalation(by: {signalKey: "none"}) { ok } }'
    async with shared.client(token()) as client:
        await client.post("/graphql", json={"query": query, "extensions": hashed(query)})
        response = await client.get("/graphql", params={"extensions": json.dumps(hashed(query))})
    assert code(response) == (405, "BAD_REQUEST")


@pytest.mark.parametrize(
    "persisted",
    [hashed("another")["persistedQuery"], {"version": 2, "sha256Hash": "a"}, {"version": 1}, "a", []],
)
async def test_a_wrong_hash_is_refused(shared, token, persisted):
    async with shared.client(token()) as client:
        body = {"query": "{ me { id } }", "extensions": {"persistedQuery": persisted}}
        response = await client.post("/graphql", json=body)
    assert code(response) == (400, "BAD_REQUEST") and "sha256Hash" in response.text


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    persisted = PersistedQueries()
    used, unused, *others = (str(n).ljust(LONGEST) for n in range(KEPT_CHARACTERS // LONGEST + 2))
    too_long = "x" * (LONGEST + 1)
    for text in (used, unused, *others, too_long):
        assert persisted.text_of(Request(text, extensions=hashed(text))) == text
        assert persisted.text_of(Request(extensions=hashed(used))) == used
    for text in (unused, too_long):
        with pytest.raises(PersistedQueryNotFound):
            persisted.text_of(Request(extensions=hashed(text)))

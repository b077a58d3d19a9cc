"""A variable inside a JSON literal must be sent: left out, it would widen a filter."""

import pytest

from support.streams import websocket

CLAIM = "mutation($id: String) { claimNext(filter: {facets: {orderId: $id}}) { outcome } }"
CREATE = 'createEscalation(input: {role: "bin", envelope: %s}) { ok }'


@pytest.mark.parametrize(
    "query",
    [
        CLAIM,
        "mutation($id: String) { first: %s second: %s }" % (CREATE % "{}", CREATE % "{a: [{b: [$id]}]}"),  # noqa: UP031
        "query($id: String) { escalations(filter: {anyOf: [{orderId: $id}]}) { totalCount } }",
        "query($id: String) { facetKeys(filter: {facets: {orderId: $id}}) }",
    ],
)
async def test_nothing_of_the_operation_runs(shared, tenant, query):
    await tenant.create_escalation(role="bin", metadata={"orderId": "other"})
    response = await shared.graphql(query)
    [error] = response["errors"]
    assert "$id" in error["message"] and error["extensions"]["code"] == "BAD_INPUT"
    assert not response.get("data")
    assert await tenant.count_events() == 1


async def test_a_subscription_is_refused(shared):
    async with websocket(shared, shared.token(admin=True)) as socket:
        id = await socket.subscribe(
            'subscription($id: String) { facetCounts(key: "k", filter: {facets: {a: $id}}) { count } }'
        )
        assert await socket.error_code(id) == "BAD_INPUT"


async def test_a_value_a_null_and_a_default_all_count_as_sent(shared, tenant):
    for order in "AB":
        await tenant.create_escalation(role="bin", metadata={"orderId": order})
    for query, variables, outcome in (
        (CLAIM, {"id": None}, "NOT_FOUND"),
        (CLAIM, {"id": "B"}, "CLAIMED"),
        (CLAIM.replace("String", 'String = "A"'), None, "CLAIMED"),
    ):
        assert await shared.graphql(query, variables) == {"data": {"claimNext": {"outcome": outcome}}}

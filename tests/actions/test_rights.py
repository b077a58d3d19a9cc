"""Who may save, see and use a station."""

SAVE = 'saveStation(name: "dock", role: "bin", rules: [{action: {write: "accumulate", arguments: $a}}])'
ARGUMENTS = '{by: {signalKey: "bin"}, itemKey: "{code}"}'
SCAN = 'scan(station: "dock", code: "a")'


async def test_rights(shared, tenant, namespace):
    async def outcome(field, token):
        field = field.replace("$a", ARGUMENTS)
        return (await shared.graphql(f"mutation {{ it: {field} {{ outcome }} }}", token=token))["data"]["it"][
            "outcome"
        ]

    await tenant.create_escalation(signal_key="bin", role="bin", accumulate={})
    admin = shared.token(admin=True)
    assert await outcome(SAVE, admin) == "CREATED"
    for token, sees, scanned in [
        (shared.token(roles=["bin"]), True, "ACCEPTED"),
        (shared.token(watch=["bin"]), True, "FORBIDDEN"),
        (shared.token(roles=["other"]), False, "NOT_FOUND"),
        (shared.token(roles=["bin"], namespace=f"not-{namespace}"), False, "NOT_FOUND"),
    ]:
        assert await outcome(SCAN, token) == scanned
        assert (
            await outcome(SAVE, token) == await outcome('deleteStation(name: "dock")', token) == "FORBIDDEN"
        )
        read = await shared.graphql(
            '{ station(name: "dock") { role } stations(first: 0) { totalCount } }', token=token
        )
        assert read["data"] == {
            "station": {"role": "bin"} if sees else None,
            "stations": {"totalCount": sees},
        }
    assert await outcome('deleteStation(name: "dock")', admin) == "REMOVED"


async def test_a_scan_leads_to_its_row_in_graphql_and_answers_over_http(shared, tenant):
    await tenant.create_escalation(signal_key="bin", role="bin", accumulate={})
    await shared.graphql(f"mutation {{ {SAVE.replace('$a', ARGUMENTS)} {{ ok }} }}")
    answer = await shared.graphql(
        f"mutation {{ {SCAN} {{ action itemKey write {{ count escalation {{ role }} }} }} }}"
    )
    write = {"count": 1, "escalation": {"role": "bin"}}
    assert answer["data"]["scan"] == {"action": "accumulate", "itemKey": "a", "write": write}
    async with shared.client(shared.token(roles=["bin"])) as client:
        replies = [await client.post("/api/scan", json={"station": "dock", "code": code}) for code in "ba"]
    assert [(each.status_code, each.json()["write"]["count"]) for each in replies] == [(200, 2), (409, 2)]

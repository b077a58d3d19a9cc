"""Tokens as identity providers really make them."""

import subprocess
import time

import jwt
import pytest

from support.key_server import KeyServer
from support.server import SECRET, WAITROW, environment
from waitrow.gql.settings import Settings
from waitrow.gql.web.auth import Authenticator, Unauthenticated


async def caller(settings, **claims):
    token = jwt.encode({"sub": "ann", "exp": time.time() + 600} | claims, SECRET)
    return (
        await Authenticator(Settings(jwt_secret=SECRET, **settings)).authenticate(f"Bearer {token}")
    ).caller


@pytest.mark.parametrize("claim", ["aud", "client_id", "azp"])
async def test_any_of_three_claims_names_the_application(claim):
    settings = {"jwt_audience": "app, https://app.example.com"}
    for ours in ("app", "https://app.example.com"):
        assert await caller(settings, **{claim: ours})
    with pytest.raises(Unauthenticated, match=f"`{claim}` claim does not match"):
        await caller(settings, **{claim: "ap"})


@pytest.mark.parametrize("claims", [{}, {"aud": "another API", "azp": "app"}, {"aud": {"app": 1}}])
async def test_a_token_for_no_one_or_for_another_api_is_refused(claims):
    with pytest.raises(Unauthenticated, match="`aud`"):
        await caller({"jwt_audience": "app"}, **claims)


@pytest.mark.parametrize(
    ("settings", "claims", "admin"),
    [
        ({}, {"roles": ["ops", "bin"]}, True),
        ({}, {"roles": "ops"}, True),
        ({}, {"admin": True}, True),
        ({}, {"roles": "devops", "watch": ["ops"]}, False),
        ({"roles_claim": "cognito:groups"}, {"cognito:groups": ["ops"]}, True),
        ({"admin_claim": "groups"}, {"groups": ["ops"]}, True),
        ({"admin_claim": "groups"}, {"groups": ["other"], "roles": ["ops"]}, False),
    ],
)
async def test_a_role_or_group_grants_admin(settings, claims, admin):
    settings = {"admin_role": "ops", **settings}
    assert (await caller(settings, **claims)).admin is admin
    tokens = Authenticator(Settings(jwt_secret=SECRET, **settings))
    assert (
        await tokens.authenticate(f"Bearer {tokens.issue('ann', ['bin'], admin=admin)}")
    ).caller.admin is admin


@pytest.mark.parametrize("name", ["namespace", "org_id"])
async def test_a_configured_namespace_claim_is_required(name):
    settings = {"namespace_claim": name}
    assert (await caller(settings, **{name: "acme"})).namespace == "acme"
    for claims in ({}, {name: None}):
        with pytest.raises(Unauthenticated, match=f"no `{name}` claim"):
            await caller(settings, **claims)
    token = Authenticator(Settings(jwt_secret=SECRET, **settings)).issue("ann")
    assert jwt.decode(token, SECRET, ["HS256"])[name] == "default"


async def test_keys_are_fetched_under_our_own_name():
    with KeyServer() as provider:
        provider.add_key("key")
        await Authenticator(Settings(**provider.settings)).authenticate(f"Bearer {provider.token('key')}")
    assert provider.user_agent.startswith("waitrow/")


@pytest.mark.slow
async def test_the_command_makes_tokens_for_the_demo_whatever_else_is_set(tmp_path):
    env = environment(
        WAITROW_DATA_DIR=tmp_path,
        WAITROW_JWT_SECRET=SECRET,
        WAITROW_JWT_AUDIENCE="app",
        WAITROW_ADMIN_ROLE="ops",
    )
    token = subprocess.check_output(
        [WAITROW, "token", "--demo", "--sub", "ann", "--admin"], env=env, text=True
    )
    demo = Authenticator(Settings(data_dir=tmp_path / "demo"))
    assert (await demo.authenticate(f"Bearer {token}")).caller.admin

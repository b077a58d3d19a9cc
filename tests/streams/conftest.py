import pytest


@pytest.fixture
def token(shared):
    return shared.token

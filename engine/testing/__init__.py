"""The pytest plugin. It adds the `waitrow` fixture wherever pytest-asyncio is installed."""

import pytest


def pytest_configure(config: pytest.Config) -> None:
    if config.pluginmanager.hasplugin("asyncio"):
        config.pluginmanager.import_plugin("waitrow.engine.testing.fixtures")

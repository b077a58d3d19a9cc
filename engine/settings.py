"""Where the engine finds its database."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, PositiveFloat
from pydantic_settings import BaseSettings, SettingsConfigDict


class EngineSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WAITROW_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str | None = Field(
        default=None, description="Without one, a private Postgres runs in the data dir."
    )
    listen_url: str | None = Field(default=None, description="A direct connection, when the other is pooled.")
    data_dir: Path = Field(default_factory=lambda: user_data_path("waitrow"))
    pool_size: int = Field(
        default=10, ge=2, description="The most connections that a process opens, LISTEN aside."
    )
    statement_seconds: PositiveFloat = Field(
        default=30, description="The longest that one statement may take."
    )
    resume_seconds: float = Field(
        default=604_800, ge=60, le=3e9, description="How far back a stream may resume."
    )

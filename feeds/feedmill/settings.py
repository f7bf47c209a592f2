"""Settings that every part shares, read from the environment. A part declares its own beside its code."""

import os
from functools import cache
from pathlib import Path

from pydantic import AliasChoices, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FEEDMILL_", env_ignore_empty=True)


class Settings(Environment):
    stage: str = Field(default="development", validation_alias="STAGE")
    mongodb_uri: SecretStr = Field(default=SecretStr(""), validation_alias="MONGODB_URI")
    mongodb_database: str = Field(default="", validation_alias="MONGODB_DATABASE")
    mysql_url: SecretStr = SecretStr("")
    bucket: str = Field(default="", validation_alias=AliasChoices("S3_BUCKET_NAME", "BATCH_UPLOAD_BUCKET"))
    files: Path = Path("~/.feedmill/files").expanduser()
    # Where clients reach the server, without /v1.
    base_url: str = Field(default="", validation_alias="CALLBACK_BASE_URL")
    # Signs file links and callback tokens.
    secret_key: SecretStr = SecretStr("")
    # How long a run's history outlasts its end.
    retention_days: int = Field(default=90, ge=1)
    # How many lanes of one run the workers can keep busy.
    max_lanes: int = Field(default=20, ge=1, le=20)
    # The size that a partition of a large file should have.
    partition_bytes: int = Field(default=32 * 2**20, ge=1000, le=64 * 2**20)


@cache
def settings() -> Settings:
    return Settings()


def aws_region() -> str | None:
    """AWS_REGION, which ECS and EKS set and botocore ignores. With None, botocore looks for its own."""
    return os.environ.get("AWS_DEFAULT_REGION") or os.environ.get("AWS_REGION") or None

"""The API's settings, on top of those that it shares with the workers."""

import hashlib
import re
from functools import cached_property
from typing import Annotated

from pydantic import Field, PositiveInt, SecretStr, field_validator
from pydantic_settings import NoDecode

from worker.settings import CommaSeparated, WorkerSettings


class Settings(WorkerSettings):
    api_keys: Annotated[list[SecretStr], NoDecode, CommaSeparated] = Field([])
    cors_origins: Annotated[list[str], NoDecode, CommaSeparated] = Field([])
    readers: PositiveInt = 2

    @field_validator("api_keys")
    @classmethod
    def _check_keys(cls, entries: list[SecretStr]) -> list[SecretStr]:
        texts = [entry.get_secret_value() for entry in entries]
        if not all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}:[!-~]+", text) for text in texts):
            raise ValueError("each entry must be tenant:key, the tenant of letters, digits or _.-")
        if len({text.partition(":")[2] for text in texts}) < len(texts):
            raise ValueError("a key is listed twice")
        return entries

    @cached_property
    def tenants(self) -> dict[bytes, str]:
        """By the SHA-256 of each key, so that the time a look-up takes says nothing about keys."""
        pairs = (entry.get_secret_value().partition(":") for entry in self.api_keys)
        return {hashlib.sha256(key.encode()).digest(): tenant for tenant, _, key in pairs}

"""Settings of the schema registry."""

from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from stream_app.settings.values import Group


def _url(text: str) -> str:
    """The message does not repeat the text, which may hold a password."""
    try:
        url = urlsplit(text)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.path:
            return text
    except ValueError:
        pass
    raise ValueError("must be one URL such as https://registry.example.com:8081")


class RegistrySettings(Group):
    """Schema registry"""

    schema_registry: Annotated[str, AfterValidator(_url)] | None = Field(
        None,
        repr=False,
        description="The URL of a Confluent-compatible schema registry. With it, the service reads Avro, "
        "Protobuf and JSON Schema records as well as plain JSON.",
    )
    schema_registry_username: str | None = Field(
        None, description="The user name or API key for the registry."
    )
    schema_registry_password: SecretStr | None = Field(None, description="The password or API secret for it.")
    schema_registry_password_file: Path | None = Field(None, description="A file that holds that password.")
    schema_registry_ca_file: Path | None = Field(
        None,
        description="The PEM certificate of the authority that signed the registry's, if that is your own.",
    )

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        passwords = (self.schema_registry_password is not None) + (
            self.schema_registry_password_file is not None
        )
        if passwords > 1:
            raise ValueError("set schema_registry_password or schema_registry_password_file, not both")
        if (
            self.schema_registry
            and passwords
            and not self.schema_registry_username
            and "@" not in self.schema_registry
        ):
            raise ValueError("the schema registry's password needs schema_registry_username")
        return self

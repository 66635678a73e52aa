"""Settings of the connection to Kafka and of the topics."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, SecretStr, model_validator

from stream_app.settings.values import Duration, Group, PositiveDuration, spelled

SecurityProtocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]

_ADDRESS = re.compile(r"(?:kafka://)?([\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?", re.ASCII)


def _addresses(text: str) -> str:
    matches = [_ADDRESS.fullmatch(part.strip()) for part in text.split(",")]
    # The text is not repeated, because it may be a URL with a password in it.
    if not all(match and 0 < int(match[2] or 9092) < 65536 for match in matches):
        raise ValueError("must be host:port, or several separated by commas")
    return ",".join(f"{match[1]}:{match[2] or 9092}" for match in matches if match)


def _topic_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,230}", text):
        raise ValueError("must be 1 to 230 letters, digits, dots, dashes and underscores")
    return text


def _token_url(text: str) -> str:
    url = urlsplit(text)
    local = url.scheme == "http" and url.hostname in ("localhost", "127.0.0.1", "::1")
    if not (local or (url.scheme == "https" and url.hostname)) or url.username or url.port == 0:
        raise ValueError("must be an https:// URL with no login in it, since the client secret is sent there")
    return text


def _extensions(text: str) -> str:
    pairs = [re.fullmatch(r"\s*([A-Za-z]+)\s*=\s*([!-~]+)\s*", pair) for pair in text.split(",")]
    if not all(pairs):
        raise ValueError("must be name=value, or several separated by commas")
    return ",".join(f"{pair[1]}={pair[2]}" for pair in pairs if pair)


_TopicName = Annotated[str, AfterValidator(_topic_name)]
_AnyCase = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)


class KafkaSettings(Group):
    """Kafka"""

    broker: Annotated[str, AfterValidator(_addresses)] = Field(
        "127.0.0.1:9092", description="Brokers to connect to, separated by commas."
    )
    name: _TopicName = Field("pfse", description="The consumer group, and the prefix of the topics.")
    input_topic: _TopicName | None = Field(None, description="The topic of events. Default: <name>.events.")
    previous_input_topic: _TopicName | None = Field(
        None,
        description="After a change of input_topic, the old one. It confirms that the state carries over.",
    )
    partitions: PositiveInt = Field(
        4, description="Partitions of an input topic that has to be created. An existing one keeps its own."
    )
    replication_factor: PositiveInt | None = Field(
        None, le=32767, description="Copies of each topic that has to be created. Default: the broker's."
    )
    session_timeout: PositiveDuration = spelled(
        "10s", "How long a worker may be unheard before the others take its partitions."
    )
    forward_grace: Duration = spelled(
        "5s", "While events are forwarded, how long windows wait for batches that land out of order."
    )
    security_protocol: Annotated[SecurityProtocol | None, _AnyCase] = Field(
        None,
        description="PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL. "
        "Default: SASL_SSL with a login, SSL with a certificate file, else PLAINTEXT.",
    )
    ssl_ca_file: Path | None = Field(
        None, description="PEM certificates that the brokers' must be signed by. Default: the system's."
    )
    ssl_cert_file: Path | None = Field(None, description="This client's PEM certificate, for mutual TLS.")
    ssl_key_file: Path | None = Field(None, description="Its PEM key, unless that is in ssl_cert_file.")
    ssl_key_password: SecretStr | None = Field(None, description="The password of an encrypted key.")
    sasl_mechanism: Annotated[Mechanism | None, _AnyCase] = Field(
        None,
        description="PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER. "
        "Default: OAUTHBEARER with oauth_token_url or aws_region, else PLAIN.",
    )
    sasl_username: str | None = Field(None, description="Who logs in. With oauth_token_url, the client id.")
    sasl_password: SecretStr | None = Field(None, description="Their password, or the client secret.")
    sasl_password_file: Path | None = Field(None, description="A file that holds their password.")
    oauth_token_url: Annotated[str, AfterValidator(_token_url)] | None = Field(
        None, description="The token endpoint of an OIDC provider, to log in with client credentials."
    )
    oauth_scope: str | None = Field(None, description="The scope to ask that endpoint for.")
    oauth_extensions: Annotated[str, AfterValidator(_extensions)] | None = Field(
        None, description="SASL extensions to send with its token, as name=value,name=value."
    )
    aws_region: str | None = Field(
        None, pattern=r"^[a-z0-9-]+$", description="Log in to Amazon MSK in this region with IAM."
    )

    @property
    def events_topic(self) -> str:
        """`input_topic`, or its default."""
        return self.input_topic or f"{self.name}.events"

    @model_validator(mode="after")
    def _security_is_consistent(self) -> Self:
        """A setting that would have no effect is refused, lest someone believe the connection protected."""
        passwords = (self.sasl_password is not None) + (self.sasl_password_file is not None)
        if self.aws_region:
            if self.sasl_username or passwords or self.oauth_token_url or self.protocol != "SASL_SSL":
                raise ValueError("aws_region logs in with IAM over SASL_SSL, and takes no other login")
        elif self.oauth_token_url and not self.sasl_username:
            raise ValueError("oauth_token_url needs the client id as sasl_username")
        elif self.protocol.startswith("SASL"):
            if not self.sasl_username or passwords != 1:
                raise ValueError(
                    f"{self.protocol} needs sasl_username and one of sasl_password and sasl_password_file"
                )
        elif self.sasl_username:
            raise ValueError(f"sasl_username is set, but security_protocol {self.protocol} does not log in")
        elif passwords:
            raise ValueError("a SASL password is set without sasl_username")
        if (self.ssl_ca_file or self.ssl_cert_file) and not self.protocol.endswith("SSL"):
            raise ValueError(f"a certificate is set, but security_protocol {self.protocol} does not use TLS")
        if (self.ssl_key_file or self.ssl_key_password) and not self.ssl_cert_file:
            raise ValueError("a key or its password is set without ssl_cert_file")
        return self

    @model_validator(mode="after")
    def _tokens_are_consistent(self) -> Self:
        if (self.mechanism == "OAUTHBEARER") != bool(self.oauth_token_url or self.aws_region):
            raise ValueError("sasl_mechanism OAUTHBEARER, and no other, needs oauth_token_url or aws_region")
        if (self.oauth_scope or self.oauth_extensions) and not self.oauth_token_url:
            raise ValueError("oauth_scope or oauth_extensions is set without oauth_token_url")
        return self

    @property
    def mechanism(self) -> Mechanism:
        """`sasl_mechanism`, with its default applied."""
        return self.sasl_mechanism or ("OAUTHBEARER" if self.oauth_token_url or self.aws_region else "PLAIN")

    @property
    def protocol(self) -> SecurityProtocol:
        """`security_protocol`, with its default applied."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username or self.aws_region:
            return "SASL_SSL"
        return "SSL" if self.ssl_ca_file or self.ssl_cert_file else "PLAINTEXT"

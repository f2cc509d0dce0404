"""The settings for Kafka."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, SecretStr, model_validator

from oddpair.settings.base import Options, flag, option
from oddpair.settings.units import Address, Assigned, Listed, Topic, check_url

Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]
_AnyCase = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
_NEEDS = {
    "tls_key": "tls_cert",
    "sasl_user": "sasl",
    "sasl_password_file": "sasl",
    "sasl_without_tls": "sasl",
    "oauth_url": "sasl_user",
    "oauth_scope": "oauth_url",
}


class Connecting(Options):
    """Where Kafka is."""

    brokers: Annotated[tuple[Address, ...], Listed] = option(
        ("localhost:9092",), "HOST:PORT,...", "the Kafka brokers", min_length=1
    )
    topic: Topic | None = option(None, "TOPIC", "the topic that holds the records")
    tls: bool = option(False, "", "use TLS; --sasl and the other --tls flags imply it")
    tls_ca: Path | None = option(
        None, "FILE", "the certificate authorities to trust, in place of the system's"
    )
    tls_cert: Path | None = option(None, "FILE", "this client's certificate")
    tls_key: Path | None = option(
        None, "FILE", "this client's key, unless it is in the certificate's file"
    )
    tls_key_password: SecretStr | None = None
    tls_key_password_file: Path | None = option(
        None, "FILE", "a file with the key's password; or set ODDPAIR_TLS_KEY_PASSWORD"
    )
    sasl: Annotated[Mechanism | None, _AnyCase] = option(
        None, "MECHANISM", "log in by PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER"
    )
    sasl_user: str | None = option(None, "NAME", "the user, or the OAuth client's id")
    sasl_password: SecretStr | None = None
    sasl_password_file: Path | None = option(
        None,
        "FILE",
        "a file with the password, token or client secret; or set ODDPAIR_SASL_PASSWORD",
    )
    sasl_without_tls: bool = option(False, "", "log in unencrypted, as a SASL_PLAINTEXT port needs")
    oauth_url: str | None = option(None, "URL", "the token endpoint, for OAUTHBEARER", repr=False)
    oauth_scope: str | None = option(None, "SCOPE", "the scope to ask the token endpoint for")
    sasl_extension: Annotated[dict[str, str], Assigned] = option(
        {}, "NAME=VALUE", "sent with an OAUTHBEARER token, as Confluent Cloud's logicalCluster is"
    )
    compression: Literal["auto", "none", "gzip", "lz4", "snappy", "zstd"] = option(
        "auto", "CODEC", "none, gzip, lz4, snappy or zstd; `auto` is lz4, or none for Event Hubs"
    )

    @model_validator(mode="after")
    def _login_is_whole(self) -> Self:
        for name, needed in _NEEDS.items():
            if getattr(self, name) and not getattr(self, needed):
                raise ValueError(f"{flag(name)} needs {flag(needed)}")
        if self.sasl and not (self.sasl_password or self.sasl_password_file):
            raise ValueError("--sasl needs ODDPAIR_SASL_PASSWORD or --sasl-password-file")
        if self.sasl not in (None, "OAUTHBEARER") and not self.sasl_user:
            raise ValueError(f"--sasl {self.sasl} needs --sasl-user")
        if self.sasl_without_tls and (self.tls or self.tls_ca or self.tls_cert):
            raise ValueError("--sasl-without-tls contradicts the --tls flags")
        return self

    @model_validator(mode="after")
    def _tokens_come_safely(self) -> Self:
        if self.oauth_url is not None:
            check_url(self.oauth_url, "--oauth-url")
            if self.sasl != "OAUTHBEARER":
                raise ValueError("--oauth-url needs --sasl OAUTHBEARER")
            if self.uses_tls and not self.oauth_url.lower().startswith("https:"):
                raise ValueError("--oauth-url must be https, since the client secret goes there")
        return self

    @model_validator(mode="after")
    def _extensions_can_be_sent(self) -> Self:
        """The rules are those of RFC 7628, section 3.1."""
        if self.sasl_extension and self.sasl != "OAUTHBEARER":
            raise ValueError("--sasl-extension needs --sasl OAUTHBEARER")
        for name, value in self.sasl_extension.items():
            if name == "auth" or not re.fullmatch("[A-Za-z]+=[ -~]+", f"{name}={value}"):
                raise ValueError(
                    "--sasl-extension takes a name of letters, not `auth`, and an ASCII value"
                )
        return self

    @property
    def codec(self) -> str | None:
        """What `send` and a cluster compress with. Event Hubs refuses lz4 on every tier."""
        if self.compression == "auto":
            is_event_hubs = any(".servicebus." in broker.lower() for broker in self.brokers)
            return None if is_event_hubs else "lz4"
        return None if self.compression == "none" else self.compression

    @property
    def uses_tls(self) -> bool:
        is_asked = self.tls or self.tls_ca or self.tls_cert or self.sasl
        return bool(is_asked) and not self.sasl_without_tls

    @property
    def security_protocol(self) -> str:
        """Kafka's name for it."""
        return ("SASL_" if self.sasl else "") + ("SSL" if self.uses_tls else "PLAINTEXT")


class Serving(Options):
    """What `serve` publishes, and where."""

    alerts_topic: Topic | None = option(
        None, "TOPIC", "the topic for alerts; TOPIC.alerts by default"
    )
    dead_letter_topic: Topic | None = option(
        None, "TOPIC", "the topic for records that cannot be read; TOPIC.dead-letters by default"
    )
    name: str | None = option(
        None,
        "NAME",
        "the consumer group and transactional id; oddpair.TOPIC.ALERTS_TOPIC by default",
    )
    accept_loss: bool = option(
        False, "", "go on if unread messages have been deleted, or the topic was recreated"
    )
    log_format: Literal["auto", "json", "text"] = option(
        "auto", "auto|json|text", "`auto` logs text on a terminal, and JSON Lines anywhere else"
    )

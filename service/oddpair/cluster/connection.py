"""The settings for Kafka, in librdkafka's words."""

import ssl
import time
from functools import partial
from typing import Any

from quixstreams.kafka import ConnectionConfig

from oddpair.settings.kafka import Connecting
from oddpair.settings.units import milliseconds_in
from oddpair.transport.kafka.tokens import TokenProvider

_TOKEN_SECONDS = 60
"""How soon librdkafka asks again. `TokenProvider` knows whether a new one is needed."""


def connection(settings: Connecting) -> ConnectionConfig:
    options: dict[str, Any] = {
        "bootstrap_servers": ",".join(settings.brokers),
        "client_id": "oddpair",
        "security_protocol": settings.security_protocol,
        "sasl_mechanism": settings.sasl,
    }
    if settings.uses_tls:
        system = ssl.get_default_verify_paths()
        files = {
            "ssl_ca_location": settings.tls_ca or system.cafile or system.capath,
            "ssl_certificate_location": settings.tls_cert,
            "ssl_key_location": settings.tls_key or settings.tls_cert,
        }
        options |= {name: str(path) for name, path in files.items() if path}
        options["ssl_key_password"] = settings.secret("tls_key_password")
        options["ssl_endpoint_identification_algorithm"] = "https"
    if settings.sasl == "OAUTHBEARER":
        options["oauth_cb"] = partial(_token, TokenProvider(settings), settings.sasl_user or "")
    elif settings.sasl:
        options["sasl_username"] = settings.sasl_user
        options["sasl_password"] = settings.secret("sasl_password")
    return ConnectionConfig(**options)


def member_options(timeout: str) -> dict[str, Any]:
    """Return the options of a group's member, which the group gives up on after `timeout`."""
    silence = {"session.timeout.ms": milliseconds_in(timeout), "heartbeat.interval.ms": 1000}
    return silence | {"enable.metrics.push": False}


def _token(tokens: TokenProvider, user: str, _: object) -> tuple[str, float, str, dict[str, str]]:
    return tokens.token(), time.time() + _TOKEN_SECONDS, user, tokens.extensions()

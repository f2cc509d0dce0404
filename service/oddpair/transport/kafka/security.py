"""TLS and SASL for kafka-python, and why a connection was refused."""

import logging
import ssl
import time
from typing import Any

from kafka import errors

from oddpair.model.errors import OddpairError, SettingsError
from oddpair.settings.kafka import Connecting
from oddpair.transport.kafka.tokens import TokenProvider

_REMEMBERED_SECONDS = 30
_LOGIN_ERRORS = (
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
    errors.IllegalSaslStateError,
)


def client_options(settings: Connecting) -> dict[str, Any]:
    """Return the options that every kind of client takes. Raises if a file cannot be read."""
    options: dict[str, Any] = {
        "security_protocol": settings.security_protocol,
        "sasl_mechanism": settings.sasl,
    }
    if settings.uses_tls:
        options["ssl_context"] = _tls_context(settings)
    if settings.sasl == "OAUTHBEARER":
        options["sasl_oauth_token_provider"] = tokens = TokenProvider(settings)
        tokens.token()
    elif settings.sasl:
        options["sasl_plain_username"] = settings.sasl_user
        options["sasl_plain_password"] = settings.secret("sasl_password")
    return options


def _tls_context(settings: Connecting) -> ssl.SSLContext:
    """Certificates and host names are always verified."""
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
    except OSError as error:
        cause = "it holds no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"Cannot use the file that --tls-ca names: {cause}.") from None
    # Python 3.13 turns this on, and so refuses many a private authority that Kafka's clients take.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.tls_cert:
        # With no password at all, OpenSSL would wait for one from the terminal.
        password = settings.secret("tls_key_password") or ""
        try:
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password)
        except OSError as error:
            wrong = "they are not a PEM certificate and its key, or the key's password is wrong"
            cause = wrong if isinstance(error, ssl.SSLError) else error.strerror
            raise SettingsError(f"Cannot use --tls-cert and --tls-key: {cause}.") from None
    return context


class ConnectionErrors(logging.Handler):
    """Catches the reasons for failed connections from kafka-python's log.

    kafka-python logs why a connection failed, tries again, and raises only a time-out.
    """

    def __init__(self, settings: Connecting) -> None:
        super().__init__(logging.WARNING)
        self._settings = settings
        self._address = ",".join(settings.brokers)
        self._latest, self._expires = "", 0.0
        logging.getLogger("kafka.net").addHandler(self)

    def explanation(self) -> str:
        """Say why the brokers cannot be reached, and what to do."""
        if time.monotonic() < self._expires:
            return self._latest
        return (
            f"Cannot reach a Kafka broker at {self._address}. Check --brokers, that the broker "
            f"is running, and that its port speaks {self._settings.security_protocol} "
            "(see --tls and --sasl)."
        )

    def emit(self, record: logging.LogRecord) -> None:
        is_first = str(record.msg).startswith("Bootstrap connection")
        for argument in record.args or ():
            if isinstance(argument, Exception) and (advice := self._advice(argument, is_first)):
                self._latest, self._expires = advice, time.monotonic() + _REMEMBERED_SECONDS

    def close(self) -> None:
        logging.getLogger("kafka.net").removeHandler(self)
        super().close()

    def _advice(self, error: Exception, is_first: bool) -> str | None:
        """The broker's own words are left out of a refused login, as they may quote a token."""
        broker, settings, text = f"The broker at {self._address}", self._settings, str(error)
        if isinstance(error, OddpairError):
            return text
        # A broker hangs up as it refuses a login, and kafka-python then mostly drops its answer.
        has_hung_up = is_first and settings.sasl and "socket disconnected" in text
        if has_hung_up or isinstance(error, _LOGIN_ERRORS):
            return f"{broker} refused the {_login_advice(settings)}"
        if "certificate verify failed: " in text:
            cause = text.partition("certificate verify failed: ")[2].partition(" (_ssl")[0]
            advice = (
                "Check that --tls-ca holds its authority's"
                if settings.tls_ca
                else "Pass its authority's with --tls-ca"
            )
            return (
                f"{broker} has a certificate that is not trusted ({cause.rstrip('.')}). {advice}, "
                "and use a host name that it was issued for."
            )
        if "ALERT" in text and any(word in text for word in ("CERTIFICATE", "UNKNOWN_CA")):
            return f"{broker} wants a client certificate that it trusts. Check --tls-cert."
        return None


def _login_advice(settings: Connecting) -> str:
    port = f"and that the port takes {settings.sasl} over {settings.security_protocol}."
    if settings.sasl == "OAUTHBEARER":
        return f"token. Check its expiry, issuer and audience, any --sasl-extension, {port}"
    return f"login of {settings.sasl_user!r}. Check --sasl-user, the password, {port}"

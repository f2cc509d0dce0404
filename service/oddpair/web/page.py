"""The page's files, and what a browser is allowed to do with them."""

from pathlib import Path

STATIC = Path(__file__).with_name("static")


def policy(scripts: str, styles: str, connections: str) -> str:
    """Return a Content-Security-Policy under which no text can become markup or code."""
    return (
        f"default-src 'none'; script-src {scripts}; style-src {styles}; "
        f"connect-src {connections}; img-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )


HEADERS = {
    "Content-Security-Policy": policy("'self'", "'self'", "'self'") + "; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

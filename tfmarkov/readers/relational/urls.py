"""Database URLs, and the separation of their passwords from everything that is stored or printed."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, unquote_plus

URL_SCHEME = re.compile(r"(?i)(?!(?:https?|ftp|file|s3|gs)://)[a-z][\w+]+://")
FILE_URL = re.compile(r"(?i)(?:sqlite|duckdb)(?:\+\w+)?:///([^?]*)")
SECRET_PARAMETER = re.compile(
    r"(?i)(?<=[?&;])(\w*(?:pass(?:word|wd|phrase)|pwd|secret|token)\w*|pass|odbc_connect)=([^&]*)&?"
)
# The last `@` ends the password, which users often leave unescaped.
USER_AND_PASSWORD = re.compile(r"(?s)([^:/?]*):(.*)@(?=[^@]*$)")
USER_AND_PASSWORD_BEFORE_QUERY = re.compile(r"(?s)([^:/?]*):([^?]*)@(?=[^@?]*\?\w+=)")
HOST_AND_PORT = re.compile(r"(?:[^:/?]*:\d+|(?:[^:/?]*@)?\[[^\]]*\](?::\d+)?)(?:/[^@?]*)?(?:\?\w+=|$)")


@dataclass(frozen=True, repr=False)
class DatabaseURL:
    """A URL whose `str` has no secret.

    Attributes:
        public_text: The URL without its password and secret query parameters.
        password: The decoded password, or `None`.
        secret_parameters: The decoded query parameters that hold secrets.
    """

    public_text: str
    password: str | None
    secret_parameters: dict[str, str]

    def __repr__(self) -> str:
        return self.public_text

    def hide_secrets(self, message: str) -> str:
        """Return a driver's `message` with each secret replaced by asterisks."""
        for secret in filter(None, (self.password, *self.secret_parameters.values())):
            message = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", message)
        return message


def is_database_url(source: object) -> bool:
    """Return whether `source` is a string such as "postgresql://host/shop"."""
    return isinstance(source, str) and URL_SCHEME.match(source) is not None


def parse_url(url: str) -> DatabaseURL:
    """Separate the secrets from `url`, which need not be valid."""
    scheme, _, address = url.partition("://")
    parameters = {match[1]: unquote_plus(match[2]) for match in SECRET_PARAMETER.finditer(address)}
    if parameters:
        address = SECRET_PARAMETER.sub("", address).rstrip("?&;")
    password = None
    match = USER_AND_PASSWORD_BEFORE_QUERY.match(address) or USER_AND_PASSWORD.match(address)
    if match and not HOST_AND_PORT.match(address):
        password = unquote(match[2])
        address = f"{match[1]}@{address[match.end() :]}"
    return DatabaseURL(f"{scheme}://{address}", password, parameters)


def resolve_location(location: str, directory: Path) -> Path | DatabaseURL:
    """Return the server or the file that a URL or a path relative to `directory` refers to."""
    if match := FILE_URL.match(location):
        location = unquote(match[1])
    elif is_database_url(location):
        return parse_url(location)
    return directory / Path(location.replace("\\", "/")).expanduser()

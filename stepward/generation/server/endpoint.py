"""A server's address and its key, which comes from the environment and goes into no text."""

import os
import re
from dataclasses import dataclass, field

from stepward.config.servers import ConnectionConfig, address_clash
from stepward.errors import InputError

OPENAI_URL = "https://api.openai.com/v1"
_HIDDEN = "[key]"
_REVEALING_LENGTH = 8  # this many characters of a key give it away; a shorter key is a placeholder


@dataclass(frozen=True)
class Endpoint:
    section: str  # of the config, for messages
    url: str
    key: str | None = field(repr=False)
    is_openai: bool  # the address that the OPENAI_ variables are meant for

    def without_key(self, text: str) -> str:
        return text.replace(self.key, _HIDDEN) if self.key and len(self.key) >= 2 * _REVEALING_LENGTH else text

    def quote(self, message: object) -> str:
        """A server's words, short and on one line. Servers echo keys, whole or with their middle starred out."""
        key = self.key or ""
        starts = range(max(1, len(key) - _REVEALING_LENGTH + 1))
        pieces = [key[at : at + _REVEALING_LENGTH] for at in starts] if key else []
        words = (_HIDDEN if any(piece in word for piece in pieces) else word for word in str(message).split())
        return " ".join(words)[:300].rstrip(".")


def find_endpoint(settings: ConnectionConfig, section: str) -> Endpoint:
    """OPENAI_API_KEY goes only to the address that the `openai` package would send it to, unless it is named."""
    usual = (os.environ.get("OPENAI_BASE_URL") or OPENAI_URL).rstrip("/")
    url = (settings.base_url or usual).rstrip("/")
    is_wrong, message = address_clash(url, f"{section}.base_url" if settings.base_url else "OPENAI_BASE_URL", section)
    if is_wrong:
        raise InputError(message)
    variable = settings.api_key_env or ("OPENAI_API_KEY" if url == usual else None)
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and settings.api_key_env:
        raise InputError(f"The environment variable that {section}.api_key_env names is not set. Export the key in it.")
    if not key and url == OPENAI_URL:
        raise InputError(
            f"{url} needs a key. Export it as {variable or f'a variable that {section}.api_key_env names'}, "
            f"or set {section}.base_url to another server."
        )
    if not re.fullmatch(r"[!-~]*", key):  # the HTTP library would quote it in its error
        raise InputError(f"{variable} holds spaces or characters that no key has. Export the key alone.")
    return Endpoint(section, url, key or None, is_openai=url == usual)

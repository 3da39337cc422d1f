"""The manager's and the cashier's tokens, and the browser sessions that stand for them."""

import hashlib
import hmac
import logging
import os
import secrets
import time
from pathlib import Path
from typing import Literal

from ..io.errors import InputError
from ..io.files import atomic

log = logging.getLogger(__name__)

Role = Literal["manager", "cashier"]

VARIABLES: dict[Role, str] = {"manager": "MMDET_ACO_TOKEN", "cashier": "MMDET_ACO_CASHIER_TOKEN"}
SESSION_SECONDS = 24 * 3600
_SHORT = 16


def stored_or_new(file: Path, new: str) -> str:
    """The line in a file that only its owner can read. If there is no such file, ``new`` is written to it."""
    if not file.exists():
        with atomic(file) as scratch, open(os.open(scratch, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as opened:
            opened.write(f"{new}\n".encode())
            opened.flush()
            os.fsync(opened.fileno())
    if not (line := file.read_text(encoding="utf-8-sig", errors="replace").strip()):
        raise InputError(f"{file}: is empty; remove it, and a new one is made")
    return line


def _same(first: str, second: str) -> bool:
    return hmac.compare_digest(*(text.encode(errors="replace") for text in (first, second)))


class Tokens:
    def __init__(self, manager: str, cashier: str) -> None:
        self._tokens: dict[Role, str] = {"manager": manager, "cashier": cashier}
        for role, token in self._tokens.items():
            if not (token.isascii() and token.isprintable()):
                raise InputError(f"the {role}'s token must be printable ASCII, or no header could carry it")
            if len(token) < _SHORT:
                log.warning("the %s's token has under %d characters, and could be guessed", role, _SHORT)
        if manager == cashier:
            raise InputError("the manager's and the cashier's tokens must differ")

    @classmethod
    def of(cls, data: Path) -> "Tokens":
        """Each from its variable, or else from its file in ``data``, which the first start makes."""
        tokens = {}
        for role, variable in VARIABLES.items():
            if not (token := os.environ.get(variable, "").strip()):
                token = stored_or_new(file := data / f"{role}.token", secrets.token_urlsafe(24))
                log.info("The %s's token is in %s", role, file)
            tokens[role] = token
        return cls(tokens["manager"], tokens["cashier"])

    def role_of(self, token: str) -> Role | None:
        return next((role for role, own in self._tokens.items() if _same(token, own)), None)

    def _signed(self, role: Role, ends: str) -> str:
        return f"{ends}.{hmac.new(self._tokens[role].encode(), ends.encode(), hashlib.sha256).hexdigest()}"

    def session(self, role: Role, seconds: float = SESSION_SECONDS) -> str:
        """A cookie's value. It does not give the token away, and it ends when that is changed."""
        return self._signed(role, f"{round(time.time() + seconds)}")

    def role_of_session(self, session: str) -> Role | None:
        ends = session.partition(".")[0]
        role = next((role for role in self._tokens if _same(session, self._signed(role, ends))), None)
        return role if role and int(ends) > time.time() else None

"""Access codes, and the passes that a browser keeps so that it is asked only once."""

import hashlib
import hmac
import ipaddress
import math
import os
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Self

from unlearn_core.errors import InputError, LabError
from unlearn_core.store.home import Store
from unlearn_core.wording import counted

CODE_VARIABLE, LECTURER_VARIABLE = "UNLEARN_LAB_CODE", "UNLEARN_LAB_LECTURER_CODE"
SHORTEST_CODE = 8
_LEFT = "signed out"
# Without the characters that look alike on a projector.
_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"
# A whole room may share one address, so a few slips cost nothing.
_FREE_GUESSES, _LONGEST_WAIT, _FORGIVEN_AFTER = 3, 30.0, 300.0


class Guest(NamedTuple):
    name: str
    is_visitor: bool


OWNER = Guest("", is_visitor=False)


@dataclass(frozen=True)
class Codes:
    owner: str
    visitor: str | None  # in a classroom

    @classmethod
    def chosen(cls, *, classroom: bool) -> Self:
        """Take the codes from the environment, or else draw them at random."""
        if not classroom:
            return cls(_code_from(CODE_VARIABLE, 3), None)
        codes = cls(_code_from(LECTURER_VARIABLE, 3), _code_from(CODE_VARIABLE, 2))
        if _folded(codes.owner) == _folded(codes.visitor or ""):
            raise InputError(f"{LECTURER_VARIABLE}: is the same as {CODE_VARIABLE}, so any visitor could use it.")
        return codes

    def announcement(self) -> str:
        if self.visitor is None:
            return f"Access code: {self.owner}\nWhoever has it can use the app as you, and read your files with it."
        return f"Access code for the room: {self.visitor}\nYour own, to keep to yourself: {self.owner}"


def is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


class Door:
    """One for each server. It keeps only who has left, so the others' passes outlast a restart with the same codes."""

    def __init__(self, codes: Codes, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self.codes, self._clock, self._lock = codes, clock, threading.Lock()
        self._wrong: dict[str, tuple[int, float]] = {}  # by address: how many guesses, and when the last was
        if (secret := store.note("door secret")) is None:
            store.set_note("door secret", secret := secrets.token_hex(32))
        self._key = hashlib.sha256(ascii((secret, codes)).encode()).digest()
        left = store.note(_LEFT) or {}
        self._store, self._round, self._left = store, int(left.get("round", 0)), set[str](left.get("visitors", []))
        # Browsers share cookies among a host's ports.
        self.cookie_name = f"unlearn_lab_{self._signature('cookie')[:8]}"

    def knock(self, code: str, address: str) -> str:
        """The pass for a right code. While an address has to wait, its guesses are not even looked at."""
        with self._lock:
            now = self._clock()
            self._wrong = {key: each for key, each in self._wrong.items() if now - each[1] < _FORGIVEN_AFTER}
            count, last = self._wrong.get(address, (0, now))
            if (left := last + _wait_after(count) - now) > 0:
                raise InputError(f"Too many wrong codes. Try again in {counted(math.ceil(left), 'second')}.")
            for role, right in (("owner", self.codes.owner), ("visitor", self.codes.visitor)):
                if right and hmac.compare_digest(_folded(code), _folded(right)):
                    holder = f"{role}-{secrets.token_hex(8)}"
                    return f"{holder}.{self._signature(holder)}"
            self._wrong[address] = (count + 1, now)
        raise InputError("That is not the code.")

    def holder_of(self, ticket: str) -> Guest | None:
        holder, _, signature = ticket.rpartition(".")
        if not (ticket.isascii() and hmac.compare_digest(signature, self._signature(holder))):
            return None
        return (
            OWNER if holder.startswith("owner-") else None if holder in self._left else Guest(holder, is_visitor=True)
        )

    def sign_out(self, guest: Guest) -> None:
        """Ends a visitor's pass, or all of the owner's: each of their tabs may have given the code on its own."""
        with self._lock:
            if guest.is_visitor:
                self._left.add(guest.name)
            else:
                self._round += 1
            with suppress(LabError):  # on a full disk, it holds until a restart
                self._store.set_note(_LEFT, {"round": self._round, "visitors": sorted(self._left)})

    def _signature(self, text: str) -> str:
        text += f"/{self._round}" if text.startswith("owner-") else ""
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()


def _wait_after(wrong: int) -> float:
    return 0.0 if wrong < _FREE_GUESSES else min(_LONGEST_WAIT, 2.0 ** min(10, wrong - _FREE_GUESSES + 1))


def _code_from(variable: str, groups: int) -> str:
    if not (given := os.environ.get(variable, "").strip()):
        return "-".join("".join(secrets.choice(_ALPHABET) for _ in range(4)) for _ in range(groups))
    if len(_folded(given).decode(errors="replace")) < SHORTEST_CODE:
        raise InputError(
            f"{variable}: should have {SHORTEST_CODE} characters or more, without spaces and hyphens. "
            "Unset it to get a random code."
        )
    return given


def _folded(code: str) -> bytes:
    """A code is copied from a screen, perhaps on a phone that starts with a capital."""
    return "".join(code.casefold().replace("-", " ").split()).encode(errors="replace")

"""What a policy can use besides its input. `wit/` documents each part."""

from collections.abc import Callable
from typing import TypeVar

from wit_world.imports import facts
from wit_world.imports.settings import Accepted, Notice, Setting

T = TypeVar("T")


def known_fact(name: str) -> float | None:
    """A fact's value, or None if it is unknown or stale."""
    fact = facts.get(name)
    return fact.value if isinstance(fact, facts.Fact_Known) else None


class Invalid(Exception):
    """Raise it from a policy's constructor to refuse a setting."""

    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.notice = Notice(key, message)


class Settings:
    """The settings of one decision.

    Each getter gives its default for a key that is not set, and refuses a value of another kind.
    The host warns the operator of keys that no getter asked for.
    """

    def __init__(self, settings: list[Setting]) -> None:
        self._all = {setting.key: setting for setting in settings}
        self._unread = set(self._all)
        self._warnings: list[Notice] = []

    def text(self, key: str, default: str) -> str:
        """The value as it was typed."""
        return self._read(key, default, "text", lambda it: it.text)

    def number(self, key: str, default: float) -> float:
        """A finite number. `85%` reads as 0.85."""
        return self._read(key, default, "a number, such as 0.85 or 85%", lambda it: it.number)

    def ratio(self, key: str, default: float) -> float:
        """A number from 0 to 1."""
        return self._read(key, default, "a ratio from 0 to 1, such as 0.85 or 85%", _ratio)

    def count(self, key: str, default: int) -> int:
        """A whole number that is not negative."""
        return self._read(key, default, "a whole number from 0 up", _count)

    def bytes(self, key: str, default: int) -> int:
        """A size in bytes."""
        return self._read(key, default, "a size, such as 8mb", lambda it: it.bytes)

    def millis(self, key: str, default: int) -> int:
        """A duration in milliseconds."""
        return self._read(key, default, "a duration, such as 30s", lambda it: it.millis)

    def flag(self, key: str, default: bool) -> bool:
        """True or false."""
        return self._read(key, default, "true or false", lambda it: it.flag)

    def keys_under(self, prefix: str) -> list[str]:
        """The whole keys that start with `prefix`."""
        return [key for key in self._all if key.startswith(prefix)]

    def warn(self, key: str, message: str) -> None:
        """Tells the operator of a value that works but looks unwise."""
        self._warnings.append(Notice(key, message))

    def accepted(self) -> Accepted:
        """What the host is told once the policy has read its settings."""
        return Accepted(sorted(self._unread), self._warnings)

    def _read(self, key: str, default: T, expected: str, pick: Callable[[Setting], T | None]) -> T:
        setting = self._all.get(key)
        if setting is None:
            return default
        self._unread.discard(key)
        value = pick(setting)
        if value is None:
            raise Invalid(key, f"`{setting.text}` is not {expected}")
        return value


def _ratio(setting: Setting) -> float | None:
    return setting.number if setting.number is not None and 0 <= setting.number <= 1 else None


def _count(setting: Setting) -> int | None:
    return int(setting.text) if setting.text.isascii() and setting.text.isdigit() else None

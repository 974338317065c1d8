"""Does what the input's name says, to show what a Python policy meets in the sandbox."""

import os
import random
import socket
import time
from pathlib import Path

from weir_sdk import Settings
from wit_world.exports.retention import Input, Ruling


def recurse(depth: int) -> int:
    return 0 if depth == 0 else 1 + recurse(depth - 1)


def stumble() -> None:
    raise ValueError("unlucky")


def look_outside() -> str:
    for attempt in (Path("/etc/passwd").read_text, Path("/").stat, socket.socket):
        try:
            return str(attempt())
        except OSError:
            time.sleep(60)
    return os.environ.get("PATH", "nothing")


class Policy:
    def __init__(self, settings: Settings) -> None:
        if settings.flag("weir.policy.retention.stumble", False):
            stumble()

    def decide(self, input: Input) -> Ruling:
        reason = ""
        match input.name:
            case "throw":
                stumble()
            case "print":
                print("hello from", input.source)
            case "clock":
                reason = str(time.time_ns() // 1_000_000)
            case "random":
                reason = f"{random.random()} {os.urandom(8).hex()}"
            case "recurse":
                reason = str(recurse(900))
            case "garbage":
                reason = str(len(("x" * 50_000).split("y")))
            case "outside":
                reason = look_outside()
        return Ruling([at for at, entry in enumerate(input.entries) if not entry.protected], reason)

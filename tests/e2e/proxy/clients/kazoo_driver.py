"""Lets a test work a kazoo client.

Usage: kazoo_driver.py HOSTS

Each line of input is a JSON list of operations, such as [["set", "/a", 10], ["get", "/a"]]. They
are sent as one pipeline, and their results come back as one line. An error is its code.
"""

import json
import logging
import random
import sys
import zlib
from collections.abc import Callable
from typing import Any

from kazoo.client import KazooClient
from kazoo.exceptions import KazooException
from kazoo.protocol.states import ZnodeStat

TIMEOUT = 60


def payload(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def plain(result: Any) -> Any:
    """What of a result is the same in every run."""
    if isinstance(result, Exception):
        return getattr(result, "code", repr(result))
    if isinstance(result, ZnodeStat):
        return {
            "version": result.version,
            "bytes": result.dataLength,
            "children": result.numChildren,
            "ephemeral": result.ephemeralOwner != 0,
        }
    if isinstance(result, bytes):
        return {"bytes": len(result), "crc": zlib.crc32(result)}
    if isinstance(result, list | tuple):
        return [plain(part) for part in result]
    return result


class Driver:
    def __init__(self, hosts: str) -> None:
        self.states: list[str] = []
        self.events: list[str] = []
        retry = {"max_tries": -1, "max_delay": 0.2}
        self.client = KazooClient(
            hosts, timeout=2 * TIMEOUT, connection_retry=retry, randomize_hosts=False
        )
        self.client.add_listener(lambda state: self.states.append(str(state)))
        self.client.start(TIMEOUT)

    def watch(self, event: Any) -> None:
        self.events.append(f"{event.type} {event.path}")

    def send(self, name: str, *args: Any) -> Callable[[], Any]:
        """Sends one operation, and gives what waits for its result."""
        client = self.client
        match name, args:
            case "create", (path, size, *flags):
                sent = client.create_async(path, payload(size), **dict.fromkeys(flags, True))
            case "set", (path, size, *version):
                sent = client.set_async(path, payload(size), *version)
            case "get", (path,):
                sent = client.get_async(path)
            case "watch", (path,):
                sent = client.exists_async(path, self.watch)
            case "children", (path,):
                listed = client.get_children_async(path)
                return lambda: sorted(listed.get(timeout=TIMEOUT))
            case "delete", (path,):
                sent = client.delete_async(path)
            case "sync", (path,):
                sent = client.sync_async(path)
            case "acl", (path,):
                sent = client.get_acls_async(path)
            case "auth", (credential,):
                # A server answers auth out of turn, which kazoo cannot take in a pipeline.
                client.sync("/")
                sent = client.add_auth_async("digest", credential)
            case "multi", _:
                sent = self.transaction(args).commit_async()
            case "states", ():
                return lambda: self.states
            case "events", ():
                return lambda: self.events
            case "session", ():
                return lambda: client.client_id and client.client_id[0]
            case "close", ():
                return lambda: client.stop()
            case _:
                raise ValueError(f"unknown operation {name} {args}")
        return lambda: sent.get(timeout=TIMEOUT)

    def transaction(self, operations: tuple[Any, ...]) -> Any:
        transaction = self.client.transaction()
        for name, path, *rest in operations:
            match name, rest:
                case "create", (size, *flags):
                    transaction.create(path, payload(size), **dict.fromkeys(flags, True))
                case "set", (size, *version):
                    transaction.set_data(path, payload(size), *version)
                case "check", (version,):
                    transaction.check(path, version)
                case "delete", ():
                    transaction.delete(path)
                case _:
                    raise ValueError(f"a multi cannot hold {name} {rest}")
        return transaction


def outcome(wait: Callable[[], Any]) -> Any:
    try:
        return plain(wait())
    except KazooException as error:
        return plain(error)


def main() -> None:
    logging.basicConfig(level=logging.ERROR)
    driver = Driver(sys.argv[1])
    for line in sys.stdin:
        waits = [driver.send(*operation) for operation in json.loads(line)]
        print(json.dumps([outcome(wait) for wait in waits]), flush=True)


if __name__ == "__main__":
    main()

"""Exports the author's class as the decision's interface."""

import sys
import traceback
from typing import Any

from componentize_py_types import Err
from DECISION import Policy
from weir_sdk import Invalid, Settings
from wit_world import exports
from wit_world.exports.DECISION import Input
from wit_world.imports import log, random
from wit_world.imports.settings import Accepted, Setting


class Decision(exports.Decision):
    policy: Policy

    def configure(self, given: list[Setting]) -> Accepted:
        settings = Settings(given)
        try:
            # Each call gets a new instance of this class.
            Decision.policy = Policy(settings)
        except Invalid as invalid:
            raise Err(invalid.notice) from None
        except BaseException as error:
            _report(error)
            raise
        finally:
            sys.stdout.flush()
        return settings.accepted()

    def decide(self, input: Input) -> Any:
        # Its generator carries on from call to call, which would not replay.
        if generator := sys.modules.get("random"):
            generator.seed(random.next())
        try:
            return Decision.policy.decide(input)
        except BaseException as error:
            _report(error)
            raise
        finally:
            sys.stdout.flush()


def _report(error: BaseException) -> None:
    """The host shows the last error line with a trap, and cuts it, so the message comes first."""
    frames = list(traceback.walk_tb(error.__traceback__))[1:]
    stack = [f"at {it.f_code.co_name} ({_name(it.f_code.co_filename)}:{n})" for it, n in frames]
    log.log(log.Level.ERROR, "\n".join([f"{type(error).__name__}: {error}", *reversed(stack)]))


def _name(path: str) -> str:
    """The build mounts the policy's folder under a number."""
    return path.removeprefix("/0/")

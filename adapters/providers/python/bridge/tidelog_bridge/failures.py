"""Turns any provider's exception into a Failure."""

from __future__ import annotations

import socket
import subprocess
from collections.abc import Iterator

from tidelog_bridge.protocol import Failure, Refusal

_LONGEST_MESSAGE = 16_000
_LONGEST_CHAIN = 10
# Each HTTP library has its own exceptions for a call that got no answer.
_UNANSWERED = ("Timeout", "Connection", "RemoteDisconnected", "ServerNotFound", "ServiceRe", "TransportError")


def explain(error: BaseException) -> Failure:
    if isinstance(error, Refusal):
        return error.failure
    chain = list(_causes(error))
    return Failure(
        code=next(filter(None, map(_code, chain)), type(error).__name__),
        message=_message(error)[:_LONGEST_MESSAGE],
        status=next(filter(None, map(_status, chain)), 0),
        unanswered=any(map(_unanswered, chain)),
    )


def of_runner(error: BaseException) -> Failure:
    """Says only how a command ended. Ray's runners put an error of their own in front of that."""
    for each in (error, error.__context__):
        status = getattr(each, "returncode", None)
        if isinstance(status, int):
            return Failure("", f"exit status {status}")
    return Failure("", f"the command runner raised {type(error).__name__}")


def _causes(error: BaseException) -> Iterator[BaseException]:
    each: BaseException | None = error
    for _ in range(_LONGEST_CHAIN):
        if each is None:
            return
        yield each
        # NodeLaunchException carries its source beside the usual chain.
        source = getattr(each, "src_exc_info", None)
        each = source[1] if source else each.__cause__


def _dig(value: object, *path: str) -> object:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else getattr(value, name, None)
    return value


def _code(error: BaseException) -> str:
    """Looks where Ray, boto3, Azure's SDK and most others keep it."""
    if isinstance(error, SystemExit):
        return ""
    found = (_dig(error, *path) for path in (["category"], ["response", "Error", "Code"], ["error", "code"], ["code"]))
    return next((code for code in found if isinstance(code, str)), "")


def _status(error: BaseException) -> int:
    paths = (["status_code"], ["status"], ["resp", "status"], ["response", "status_code"], ["code"])
    found = (_dig(error, *path) for path in paths)
    return next((int(status) for status in found if isinstance(status, int) and 400 <= status < 600), 0)


def _unanswered(error: BaseException) -> bool:
    names = [kind.__name__ for kind in type(error).__mro__]
    by_name = any(part in name for part in _UNANSWERED for name in names)
    return by_name or isinstance(error, (socket.timeout, socket.gaierror))


def _message(error: BaseException) -> str:
    if isinstance(error, (subprocess.CalledProcessError, subprocess.TimeoutExpired)):
        # Their own text quotes the command, whose arguments may be secret.
        said = error.stderr or error.output or ""
        text = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        ending = f"ended with status {error.returncode}" if hasattr(error, "returncode") else "timed out"
        return ": ".join([f"a command {ending}", *text.strip().splitlines()[-1:]])
    return str(getattr(error, "description", None) or error)

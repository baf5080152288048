"""Finds the cause inside the errors of Azure Resource Manager."""

from __future__ import annotations

import json
import re
from typing import Any

from tidelog_bridge.protocol import Failure

_DEEPEST = 10
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_TRACKING = re.compile(
    rf"\s*(?:The )?(?:tracking|correlation|request|activity|operation|trace) ?id(?: is)?[:= ]+'?{_UUID}'?\.?"
    r"|\s*Timestamp: [\d:. TZ-]+",
    re.IGNORECASE,
)
# A deployment puts the HTTP status of a resource's reply, as a word, where the code would be.
_STATUSES = {"BadRequest": 400, "Forbidden": 403, "NotFound": 404, "Conflict": 409, "TooManyRequests": 429}


def of_reply(status: int, text: str) -> Failure:
    """Gateways answer in HTML, or with nothing."""
    error = _parse(text)
    if not error:
        return Failure(f"HTTP{status}", f"Azure answered with status {status}", status)
    return innermost(error, status)


def innermost(error: dict[str, Any], status: int = 0) -> Failure:
    """Of several causes, as when each VM of a deployment has its own, this follows the first."""
    code, message = "", ""
    for _ in range(_DEEPEST):
        code = str(error.get("code") or code)
        message = str(error.get("message") or message)
        status = _STATUSES.get(code, status)
        inner = _inner(error)
        if not inner:
            break
        error = inner
    return Failure(code, without_tracking(message), status)


def without_tracking(message: str) -> str:
    return " ".join(_TRACKING.sub("", message).split())


def _inner(error: dict[str, Any]) -> dict[str, Any]:
    details = error.get("details")
    for each in [error.get("error"), *(details if isinstance(details, list) else [])]:
        if isinstance(each, dict) and (each.get("code") or each.get("error")):
            # Compute's 429 has a detail whose message is only its counters, as JSON.
            counters = _parse(each.get("message")) and not _quoted(each)
            if not counters:
                return each
            return {"code": each.get("code")}
    return _quoted(error)


def _quoted(error: dict[str, Any]) -> dict[str, Any]:
    """Returns the error that a message holds as JSON."""
    quoted = _parse(error.get("message"))
    return quoted if quoted.get("error") or quoted.get("code") else {}


def _parse(text: object) -> dict[str, Any]:
    try:
        value = json.loads(str(text))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}

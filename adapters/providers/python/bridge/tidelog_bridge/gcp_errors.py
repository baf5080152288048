"""Reads the errors of Compute Engine and of the TPU API, which come at once or at the end of an operation."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from googleapiclient.errors import HttpError

from tidelog_bridge import failures
from tidelog_bridge.protocol import Failure

# The name and the HTTP status of each of gRPC's numbers, in which the TPU API reports how an operation ended.
_GRPC_CODES = {
    1: ("CANCELLED", 499),
    2: ("UNKNOWN", 500),
    3: ("INVALID_ARGUMENT", 400),
    4: ("DEADLINE_EXCEEDED", 504),
    5: ("NOT_FOUND", 404),
    6: ("ALREADY_EXISTS", 409),
    7: ("PERMISSION_DENIED", 403),
    8: ("RESOURCE_EXHAUSTED", 429),
    9: ("FAILED_PRECONDITION", 400),
    10: ("ABORTED", 409),
    11: ("OUT_OF_RANGE", 400),
    12: ("UNIMPLEMENTED", 501),
    13: ("INTERNAL", 500),
    14: ("UNAVAILABLE", 503),
    15: ("DATA_LOSS", 500),
    16: ("UNAUTHENTICATED", 401),
}
_RATE_LIMITS = ("rateLimitExceeded", "RATE_LIMIT_EXCEEDED", "RESOURCE_OPERATION_RATE_EXCEEDED")
_ERROR_ID = re.compile(r"\s*\[EID: \w+\]")


def explain(error: BaseException) -> Failure:
    for each in (error, error.__cause__):
        if isinstance(each, HttpError):
            return _of_response(each)
    failure = failures.explain(error)
    if failure.code == "RefreshError" and not failure.unanswered:
        # The client hides a 401 behind its attempt to get another token.
        failure.status = 503 if getattr(error, "retryable", False) else 401
    return failure


def of_operation(operation: dict[str, Any]) -> Failure:
    error = operation["error"]
    if error.get("errors"):
        first = error["errors"][0]
        return Failure(first.get("code", ""), first.get("message", ""), operation.get("httpErrorStatusCode", 0))
    name, status = _GRPC_CODES.get(error.get("code"), ("UNKNOWN", 0))
    return Failure(name, _message(error), status)


def is_missing(error: BaseException) -> bool:
    failure = explain(error)
    return failure.status == 404 and not failure.unanswered


def passes(failure: Failure) -> bool:
    """Whether the same request may work in a moment."""
    busy = failure.status == 429 or failure.code in _RATE_LIMITS
    return busy or failure.unanswered or failure.status >= 500


def most_telling(errors: Sequence[BaseException]) -> BaseException:
    """A sold-out zone or a full quota says more than a rate limit, and that more than a call with no answer."""

    def vagueness(error: BaseException) -> tuple[bool, bool, bool]:
        failure = explain(error)
        shortage = "EXHAUSTED" in failure.code or "QUOTA" in failure.code.upper()
        return failure.unanswered, not shortage, passes(failure)

    return min(errors, key=vagueness)


def _of_response(error: HttpError) -> Failure:
    status = int(error.resp.status)
    try:
        body = dict(json.loads(error.content)["error"])
    except (ValueError, KeyError, TypeError):
        # Proxies and Google's front end answer in HTML.
        return Failure(f"HTTP{status}", str(error.resp.reason), status, unanswered=status >= 500)
    reasons = (each.get("reason") for each in [*body.get("errors", []), *body.get("details", [])])
    code = next(filter(None, reasons), body.get("status", f"HTTP{status}"))
    # Names are random, so one that is taken means that httplib2 sent the request again after losing the answer.
    repeated = code in ("alreadyExists", "ALREADY_EXISTS")
    return Failure(code, _message(body), status, unanswered=repeated or status >= 500)


def _message(error: dict[str, Any]) -> str:
    """Only the detail tells a TPU quota from a sold-out zone: both are RESOURCE_EXHAUSTED."""
    message = _ERROR_ID.sub("", error.get("message", ""))
    for detail in error.get("details", []):
        if detail.get("@type", "").endswith(".QuotaFailure"):
            said = (each.get("description") or each.get("subject", "") for each in detail.get("violations", []))
            message += f" (QuotaFailure: {'; '.join(said)})"
    return message

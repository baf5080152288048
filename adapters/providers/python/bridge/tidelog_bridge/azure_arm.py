"""Calls Azure Resource Manager through the client of Ray's provider, and so with its credential.

The calls are plain JSON. The SDK's models differ from release to release and take seconds to build for a thousand VMs,
and its retries and pollers wait without a limit.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from azure.core.exceptions import AzureError, ClientAuthenticationError
from azure.core.rest import HttpRequest

from tidelog_bridge import azure_errors
from tidelog_bridge.protocol import Failure, Refusal

Json = dict[str, Any]

VMS = "Microsoft.Compute/virtualMachines"
DISKS = "Microsoft.Compute/disks"
SKUS = "Microsoft.Compute/skus"
NICS = "Microsoft.Network/networkInterfaces"
PUBLIC_IPS = "Microsoft.Network/publicIPAddresses"
DEPLOYMENTS = "Microsoft.Resources/deployments"
TAGS = "Microsoft.Resources/tags"
_VERSIONS = {
    VMS: "2024-07-01",
    DISKS: "2023-04-02",
    SKUS: "2021-07-01",
    NICS: "2023-09-01",
    PUBLIC_IPS: "2023-09-01",
    DEPLOYMENTS: "2022-09-01",
    TAGS: "2022-09-01",
}

FINISHED = ("Succeeded", "Failed", "Canceled")
_LONGEST_CALL_S = 60
_LONGEST_PAUSE_S = 5
_READ_ATTEMPTS = 3
# ARM allows a burst of 250 reads. The last of them are kept for calls that cannot wait.
_RESERVED_READS = 100


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    def left(self) -> float:
        return self._end - time.monotonic()


@dataclass
class Reply:
    status: int
    body: Json
    # Where to ask how the call ends, if it has only been accepted.
    operation: str


def dig(value: Any, *path: str | int) -> Any:
    """Returns None for whatever a half-made resource lacks."""
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            return None
    return value


def is_passing(failure: Failure) -> bool:
    return failure.unanswered or failure.status == 429 or failure.status >= 500


def pauses() -> Iterator[float]:
    """The waits between polls, which stay within Compute's 45 at once and 15 a minute."""
    pause = 0.1
    while True:
        yield pause
        pause = min(pause * 1.5, _LONGEST_PAUSE_S)


class Arm:
    """Each method raises Refusal."""

    def __init__(self, compute_client: Any, group: str) -> None:
        self._client = compute_client._client
        settings = compute_client._config
        # The newest clients keep a placeholder as their base.
        self._endpoint = self._client.format_url("/", endpoint=getattr(settings, "base_url", "")).rstrip("/")
        self.subscription = f"/subscriptions/{settings.subscription_id}"
        self.group = f"{self.subscription}/resourceGroups/{group}"
        self.has_spare_reads = True

    def url(self, kind: str, *names: str, scope: str = "") -> str:
        return self.url_of(kind, "/".join([scope or self.group, "providers", kind, *names]))

    def url_of(self, kind: str, resource_id: str) -> str:
        return f"{self._endpoint}{resource_id}?api-version={_VERSIONS[kind]}"

    def call(self, method: str, url: str, deadline: Deadline, body: Json | None = None, patient: bool = True) -> Reply:
        """A patient call waits out throttling if the deadline allows. Only a read is repeated after other errors."""
        attempts = 0
        while True:
            outcome, pause = self._send(method, url, deadline, body)
            if isinstance(outcome, Reply):
                return outcome
            attempts += 1
            had_no_effect = outcome.status == 429 or outcome.code == "AnotherOperationInProgress"
            is_harmless = method == "GET" and is_passing(outcome) and attempts < _READ_ATTEMPTS
            pause = pause or min(0.25 * attempts, _LONGEST_PAUSE_S)
            if not (patient and (had_no_effect or is_harmless) and pause < deadline.left()):
                raise Refusal(outcome)
            time.sleep(pause)

    def find(self, url: str, deadline: Deadline, patient: bool = True) -> Json | None:
        try:
            return self.call("GET", url, deadline, patient=patient).body
        except Refusal as refusal:
            if refusal.failure.status == 404:
                return None
            raise

    def pages(self, url: str, deadline: Deadline) -> Iterator[list[Json]]:
        """A page can be empty and still have a successor."""
        while url:
            page = self.call("GET", url, deadline).body
            if not isinstance(page.get("value"), list):
                raise Refusal(Failure("BadListing", "Azure answered with something other than a list", unanswered=True))
            yield page["value"]
            url = page.get("nextLink") or ""

    def every(self, kind: str, deadline: Deadline) -> list[Json]:
        return [each for page in self.pages(self.url(kind), deadline) for each in page]

    def poll(self, operation: str, deadline: Deadline, patient: bool = True) -> Failure | bool:
        """Returns the failure of an operation, or else whether it has ended."""
        reply = self.call("GET", operation, deadline, patient=patient)
        status = reply.body.get("status") or ("InProgress" if reply.status == 202 else "Succeeded")
        if status in ("Failed", "Canceled"):
            return azure_errors.innermost(reply.body.get("error") or {"code": status, "message": "no reason is given"})
        return status == "Succeeded"

    def finish(self, reply: Reply, deadline: Deadline) -> None:
        for pause in pauses():
            outcome = self.poll(reply.operation, deadline) if reply.operation else True
            if isinstance(outcome, Failure):
                raise Refusal(outcome)
            if outcome:
                return
            time.sleep(pause)

    def _send(self, method: str, url: str, deadline: Deadline, body: Json | None) -> tuple[Reply | Failure, float]:
        """Also returns how long Azure asks to be left alone."""
        limit = min(deadline.left(), _LONGEST_CALL_S)
        if limit <= 0:
            return Failure("Timeout", "Azure has not finished in time", unanswered=True), 0
        request = HttpRequest(method, url, json=body, headers={"Accept": "application/json"})
        try:
            response = self._client.send_request(request, retry_total=0, connection_timeout=limit, read_timeout=limit)
            answer = response.json() if response.status_code < 300 and response.content else {}
        except ClientAuthenticationError as error:
            return Failure(type(error).__name__, azure_errors.without_tracking(str(error)), 401), 0
        except (AzureError, ValueError) as error:
            return Failure(type(error).__name__, f"no answer from {self._endpoint}: {error}", unanswered=True), 0
        headers = response.headers
        reads = headers.get("x-ms-ratelimit-remaining-subscription-reads", "")
        if reads.isdigit():
            self.has_spare_reads = int(reads) > _RESERVED_READS
        if response.status_code >= 300:
            pause = headers.get("Retry-After", "")
            return azure_errors.of_reply(response.status_code, response.text()), int(pause) if pause.isdigit() else 0
        operation = headers.get("Azure-AsyncOperation") or headers.get("Location") or ""
        return Reply(response.status_code, answer, operation), 0

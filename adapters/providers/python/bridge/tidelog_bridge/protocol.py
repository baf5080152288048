"""What the bridge and the daemon tell each other. protocol.go has the same shapes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

# pending: it exists and cannot be set up yet. failed: it will never work again, and must be deleted.
# stopped: it is kept, and may be started again. gone: it is being deleted or stopped, and needs no further call.
State = Literal["pending", "running", "failed", "stopped", "gone"]


@dataclass
class Failure:
    """An error in the cloud's own words. The daemon gives it its class, and redacts it."""

    code: str
    message: str
    # The HTTP status, if there was one.
    status: int = 0
    # No answer came, so the call may have taken effect and may work the next time.
    unanswered: bool = False


class Refusal(Exception):
    """An error for which a driver has made the Failure itself."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


@dataclass
class Node:
    """One of the cluster's nodes, as the provider has it."""

    id: str
    state: State
    # None if they could not be read.
    tags: dict[str, str] | None
    # The private address of each host, once it is known. Only a TPU slice has more than one.
    addresses: list[str] = field(default_factory=list)
    spot: bool = False
    # The cloud has taken it back.
    preempted: bool = False
    # When it was last started, as Unix time in milliseconds.
    started_ms: int = 0
    # Why it does not start or has ended. It must read the same in each listing.
    failure: Failure | None = None


@dataclass
class Order:
    """The arguments of create_node_with_resources_and_labels. Count is in nodes, of which a slice is one."""

    node_config: dict[str, Any]
    tags: dict[str, str]
    count: int
    resources: dict[str, float]
    labels: dict[str, str]


@dataclass
class Traits:
    """What the daemon may rely on."""

    # The most nodes to order in one call, or 0 for any number.
    batch: int = 5
    # Each node has the tags of its order from the moment it is listed.
    keeps_tags: bool = False
    # The longest that a new node can stay out of listings, in seconds, or None if nobody knows.
    listing_lag_s: float | None = None
    # The driver has stop and restart, and its terminate deletes.
    stops: bool = False
    # The provider's cache_stopped_nodes, whose default is its class's.
    caches: bool = False
    # A change is sent as absolute counts, so the next must wait until listings show it.
    batching: bool = False
    # Nodes are set up through the provider's command runner, not over tidelog's ssh.
    own_runner: bool = False

"""External providers for the tests. Their machines are folders, and their faults are files that a test creates.

Like some real ones, they drop tags that they do not know, return nothing, print secrets, and tear down on exit.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import shutil
import signal
import sys
import threading
import time
import unittest.mock
import uuid
from pathlib import Path
from typing import Any

from ray.autoscaler._private.command_runner import SSHCommandRunner
from ray.autoscaler.batching_node_provider import BatchingNodeProvider, NodeData
from ray.autoscaler.node_launch_exception import NodeLaunchException


class Runner:
    def __init__(self, shed: Shed, node_id: str, process_runner: Any) -> None:
        self.shed, self.node_id, self.process_runner = shed, node_id, process_runner

    def run(self, cmd: str, environment_variables: dict[str, Any] | None = None, **options: Any) -> None:
        self.shed.note(f"run {self.node_id} {options['run_env']} {cmd.rpartition('; ')[2]}")
        overrides = {name: json.dumps(value) for name, value in (environment_variables or {}).items()}
        home = self.shed.machines / self.node_id
        own = {"SHED_NODE": self.node_id, "SHED_HOME": str(home), "SHED_IP": self.shed.internal_ip(self.node_id)}
        self.process_runner.check_call(["bash", "-c", cmd], env={**os.environ, **overrides, **own}, cwd=home)

    def run_rsync_up(self, source: str, target: str, options: dict[str, Any]) -> None:
        self.shed.note(f"copy {self.node_id} {target}")
        shutil.copytree(source, self.shed.machines / self.node_id / target, dirs_exist_ok=True)

    def run_init(self, *, as_head: bool, file_mounts: dict[str, str], sync_run_yet: bool) -> None:
        self.shed.note(f"init {self.node_id} {sync_run_yet}")


class Shed:
    """It is no subclass of NodeProvider."""

    max_terminate_nodes = None

    def __init__(self, provider_config: dict[str, Any], cluster_name: str) -> None:
        self.provider_config = provider_config
        self.root = Path(provider_config["root"])
        self.machines = self.root / cluster_name
        self.machines.mkdir(exist_ok=True)
        self.lock = threading.RLock()
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
        atexit.register(self.__del__)
        (self.root / "pid").write_text(str(os.getpid()))
        self.note(f"build {any(each.startswith('--autoscaling-config=') for each in sys.argv)}")
        print('{"id": 1, "done": true} logging in with', provider_config["api_key"])
        self.fault("build")

    def __del__(self) -> None:
        self.note("tear down")

    def note(self, line: str) -> None:
        with (self.root / "calls").open("a") as calls:
            print(line, file=calls)

    def fault(self, place: str) -> None:
        path = self.root / f"fault-{place}"
        with contextlib.suppress(FileNotFoundError):
            what = path.read_text()
            self.note(f"fault {place}")
            while what == "hang" and path.exists():
                time.sleep(0.02)
            if what == "sold out":
                raise NodeLaunchException("OutOfCapacity", "no such machine", None)
            if what == "exit":
                sys.exit("giving up")
            if what != "hang":
                raise RuntimeError(what)

    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[str]:
        with self.lock:
            self.fault("list")
            hidden = (self.root / "lag").exists()
            return ["head", *(path.parent.name for path in self.machines.glob("*/tags") if not hidden)]

    def node_tags(self, node_id: str) -> dict[str, str]:
        self.fault(f"tags-{node_id}")
        if node_id == "head":
            return {"ray-node-type": "head", "ray-user-node-type": "head", "ray-node-status": "up-to-date"}
        return dict(json.loads((self.machines / node_id / "tags").read_text()))

    def internal_ip(self, node_id: str) -> str:
        self.fault(f"address-{node_id}")
        return "10.9.0.1" if node_id == "head" else f"10.9.{int(node_id[:2], 16) | 1}.{int(node_id[2:4], 16) | 1}"

    def is_terminated(self, node_id: str) -> bool:
        return not (self.machines / node_id).exists()

    def create_node_with_resources_and_labels(
        self, node_config: Any, tags: dict[str, str], count: int, resources: Any, labels: Any
    ) -> dict[str, object] | None:
        made = {uuid.uuid4().hex[:12]: object() for _ in range(count)}
        with self.lock:
            self.fault(f"create-{tags['ray-user-node-type']}")
            for node_id in made:
                (self.machines / node_id).mkdir()
                self.write(node_id, {key: value for key, value in tags.items() if key.startswith("ray-")})
                self.note(f"create {node_id}")
            self.fault("created")
        return made if (self.root / "lag").exists() else None

    def write(self, node_id: str, tags: dict[str, str]) -> None:
        (self.machines / node_id / "new").write_text(json.dumps(tags))
        (self.machines / node_id / "new").replace(self.machines / node_id / "tags")

    def set_node_tags(self, node_id: str, tags: dict[str, str]) -> None:
        self.write(node_id, {**self.node_tags(node_id), **tags})

    def terminate_nodes(self, node_ids: list[str]) -> None:
        for node_id in node_ids:
            self.note(f"terminate {node_id}")
            for process in Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    if f"SHED_NODE={node_id}\0".encode() in (process / "environ").read_bytes():
                        os.kill(int(process.name), signal.SIGKILL)
            shutil.rmtree(self.machines / node_id)

    def get_command_runner(self, prefix: str, node_id: str, auth: Any, cluster: str, runner: Any, *rest: Any) -> Any:
        return Runner(self, node_id, runner)

    def safe_to_scale(self) -> bool:
        return True

    def is_readonly(self) -> bool:
        return False


class ShedForRay(Shed):
    """Ray's own autoscaler calls this too."""

    def post_process(self) -> None:
        pass


class Batch(BatchingNodeProvider):  # type: ignore[misc]
    """A request shows in the second listing after it."""

    def __init__(self, provider_config: dict[str, Any], cluster_name: str) -> None:
        super().__init__(provider_config, cluster_name)
        self.root = Path(provider_config["root"])
        self.shown: dict[str, str] = {}
        self.wanted: dict[str, str] = {}
        self.listings = 0

    def note(self, line: str) -> None:
        with (self.root / "calls").open("a") as calls:
            print(line, file=calls)

    def get_node_data(self) -> dict[str, Any]:
        self.note("list")
        self.listings += 1
        if self.listings > 2:
            self.shown = self.wanted
        return {name: NodeData("worker", kind, "10.9.0.2", "up-to-date") for name, kind in self.shown.items()}

    def safe_to_scale(self) -> bool:
        self.note("safe")
        return not (self.root / "fault-unsafe").exists()

    def submit_scale_request(self, request: Any) -> None:
        self.note(f"submit {sorted(request.desired_num_workers.items())} {len(request.workers_to_delete)}")
        self.wanted = {name: kind for name, kind in self.shown.items() if name not in request.workers_to_delete}
        for kind, count in request.desired_num_workers.items():
            missing = count - list(self.wanted.values()).count(kind)
            self.wanted.update({uuid.uuid4().hex: kind for _ in range(missing)})
        self.listings = 0


class OverSSH(Shed):
    """Its one worker is a real host, which it reaches through Ray's own runner."""

    def internal_ip(self, node_id: str) -> str:
        return "10.9.0.1" if node_id == "head" else str(self.provider_config["host"])

    def get_command_runner(self, prefix: str, node_id: str, auth: Any, cluster: str, runner: Any, *rest: Any) -> Any:
        return SSHCommandRunner(prefix, node_id, self, auth, cluster, runner, rest[0])


class Queue(Shed):
    """Its ids are numbers, its jobs share one host, and its runner does nothing. It lists no head."""

    def non_terminated_nodes(self, tag_filters: dict[str, str]) -> list[Any]:
        return sorted(int(path.parent.name) for path in self.machines.glob("*/tags"))

    def node_tags(self, node_id: Any) -> dict[str, str]:
        return super().node_tags(f"{node_id:d}")

    def set_node_tags(self, node_id: Any, tags: dict[str, str]) -> None:
        self.write(f"{node_id:d}", {**self.node_tags(node_id), **tags})

    def internal_ip(self, node_id: Any) -> str:
        return "10.9.0.2"

    def create_node_with_resources_and_labels(
        self, node_config: Any, tags: dict[str, str], count: int, resources: Any, labels: Any
    ) -> None:
        for job in range(101, 101 + count):
            (self.machines / str(job)).mkdir()
            self.write(str(job), tags)

    def terminate_nodes(self, node_ids: list[Any]) -> None:
        super().terminate_nodes([f"{each:d}" for each in node_ids])

    def get_command_runner(self, prefix: str, node_id: Any, auth: Any, cluster: str, runner: Any, *rest: Any) -> Any:
        self.note(f"runner {node_id:d}")
        return unittest.mock.Mock()

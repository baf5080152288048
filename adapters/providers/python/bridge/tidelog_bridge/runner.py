"""Sets a node up through its provider's command runner."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tidelog_bridge.driver import Driver

_FORWARD_EVERY_S = 0.2
_MOST_AT_ONCE = 1 << 16
# Ray gives a raylet work before `ray start` has returned, and `ray start --block` never returns.
_WATCHDOG = r'read line || grep -qs "^[0-9]* (raylet) [^Z] [0-9]* $0 " /proc/[0-9]*/stat || kill -s KILL -- "-$0"'


class Processes:
    """What a runner gets as `process_runner`, in place of the module subprocess.

    A command's output goes to its update, and the command ends with its update or with this process. What a finished
    command left in the background is spared, and so is a command that has started a raylet.
    """

    def __init__(self) -> None:
        self.output: Callable[[str], None] = lambda text: None
        self._lifelines: set[IO[bytes]] = set()
        self._closed = False

    def __getattr__(self, name: str) -> Any:
        return getattr(subprocess, name)

    def call(self, command: Any, **options: Any) -> int:
        return self.run(command, **options).returncode

    def check_call(self, command: Any, **options: Any) -> int:
        return self.run(command, check=True, **options).returncode

    def check_output(self, command: Any, **options: Any) -> Any:
        return self.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    def run(self, command: Any, **options: Any) -> subprocess.CompletedProcess[Any]:
        check, timeout, given = options.pop("check", False), options.pop("timeout", None), options.pop("input", None)
        if options.pop("capture_output", False):
            options.update(stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        if given is not None:
            options["stdin"] = subprocess.PIPE
        if self._closed:
            raise subprocess.SubprocessError("the update has ended")
        with self._forwarded() as printed:
            for stream in ("stdout", "stderr"):
                if options.get(stream) in (None, sys.stdout, sys.stderr):
                    options[stream] = printed
            process = subprocess.Popen(command, **{**options, "start_new_session": True})
            with process, self._guard(process.pid):
                stdout, stderr = process.communicate(given, timeout)
        result = subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
        if check:
            result.check_returncode()
        return result

    def close(self) -> None:
        self._closed = True
        for lifeline in list(self._lifelines):
            lifeline.close()

    @contextlib.contextmanager
    def _guard(self, group: int) -> Iterator[None]:
        """A watchdog kills the group if its input closes before it has read a line."""
        script = ["/bin/sh", "-c", _WATCHDOG, str(group)]
        with subprocess.Popen(script, stdin=subprocess.PIPE, bufsize=0, start_new_session=True) as watchdog:
            assert watchdog.stdin
            self._lifelines.add(watchdog.stdin)
            try:
                if self._closed:
                    watchdog.stdin.close()
                yield
                with contextlib.suppress(ValueError):
                    watchdog.stdin.write(b"\n")
            finally:
                self._lifelines.discard(watchdog.stdin)

    @contextlib.contextmanager
    def _forwarded(self) -> Iterator[IO[bytes]]:
        """Unlike a pipe, a file can be inherited by what outlives the command."""
        done = threading.Event()

        def forward() -> None:
            offset, last = 0, False
            while not last:
                last = done.wait(_FORWARD_EVERY_S)
                size = os.fstat(printed.fileno()).st_size
                for start in range(offset, size, _MOST_AT_ONCE):
                    chunk = os.pread(printed.fileno(), min(_MOST_AT_ONCE, size - start), start)
                    self.output(chunk.decode(errors="replace"))
                offset = size

        with tempfile.TemporaryFile("ab+") as printed:
            forwarder = threading.Thread(target=forward, daemon=True)
            forwarder.start()
            try:
                yield printed
            finally:
                done.set()
                forwarder.join()


class Update:
    """One node's runner, for the length of one update. Each method calls it just as Ray's updater does."""

    def __init__(self) -> None:
        self.processes = Processes()
        self._runner: Any = None
        self._auth: dict[str, Any] = {}

    def open(self, driver: Driver, node: str, auth: dict[str, Any], docker: dict[str, Any]) -> None:
        self._auth = auth
        self._runner = driver.command_runner(node, auth, docker, self.processes)

    def knock(self) -> None:
        self._runner.run("uptime", timeout=10, run_env="host")

    def run_on_host(self, command: str) -> None:
        self._runner.run(command, run_env="host")

    def initialize(self, command: str) -> None:
        self._runner.run(command, ssh_options_override_ssh_key=self._auth.get("ssh_private_key"), run_env="host")

    def set_up(self, command: str) -> None:
        self._runner.run(command, run_env="auto")

    def start(self, command: str, variables: dict[str, Any]) -> None:
        self._runner.run(command, environment_variables=variables, run_env="auto")

    def copy(self, source: str, target: str, exclude: list[str], filters: list[str]) -> None:
        options = {"docker_mount_if_possible": True, "rsync_exclude": exclude, "rsync_filter": filters}
        self._runner.run_rsync_up(source, target, options=options)

    def prepare(self, mounts: dict[str, str], synced: bool) -> bool:
        """Returns whether the node must be set up anew."""
        return bool(self._runner.run_init(as_head=False, file_mounts=mounts, sync_run_yet=synced))

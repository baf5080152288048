"""Answers the daemon's calls: a line of JSON each way, matched by id."""

from __future__ import annotations

import dataclasses
import json
import logging
import os
import queue
import socket
import sys
import threading
import traceback
from typing import TYPE_CHECKING, Any, NoReturn

from tidelog_bridge import failures
from tidelog_bridge.protocol import Failure, Order, Traits
from tidelog_bridge.runner import Update

if TYPE_CHECKING:
    from tidelog_bridge.driver import Driver

_DESCRIPTOR = 3
# Ray makes these calls on its main thread, and a provider may rely on that for signals or an event loop.
_ON_MAIN_THREAD = ("load", "build", "nodes")
_CHANGES = ("create", "terminate", "terminate_unlisted")


class _Server:
    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel
        self._writing = threading.Lock()
        self._for_main_thread: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        self._updates: dict[int, Update] = {}
        self._driver: Driver | None = None
        # Some providers tear the cluster down in __del__, and this keeps one whose constructor failed alive.
        self._failed_build: BaseException | None = None

    def run(self) -> NoReturn:
        threading.Thread(target=self._read, daemon=True).start()
        while True:
            self._answer(self._for_main_thread.get())

    def _read(self) -> None:
        try:
            for line in self._channel.makefile("rb"):
                self._route(json.loads(line))
        finally:
            _leave()

    def _route(self, call: dict[str, Any]) -> None:
        operation = call["op"]
        if operation == "ping":
            self._send(id=call["id"], done=True)
        elif operation == "close_update":
            self._updates.pop(call["args"]["update"], Update()).processes.close()
            self._send(id=call["id"], done=True)
        elif operation in _ON_MAIN_THREAD or (operation in _CHANGES and self._driver and self._driver.one_thread):
            self._for_main_thread.put(call)
        else:
            if operation == "open":
                self._updates[call["args"]["update"]] = Update()
            threading.Thread(target=self._answer, args=(call,), daemon=True).start()

    def _answer(self, call: dict[str, Any]) -> None:
        try:
            self._send(id=call["id"], done=True, result=self._perform(call["id"], call["op"], dict(call["args"])))
        except BaseException as error:
            traceback.print_exc()
            if call["op"] == "build":
                self._failed_build = error
            self._send(id=call["id"], done=True, failure=self._explain(call, error))

    def _perform(self, call_id: int, operation: str, arguments: dict[str, Any]) -> object:
        if operation == "load":
            return self._load(**arguments)
        if operation == "build":
            return self._build(**arguments)
        assert self._driver
        if operation == "create":
            return self._driver.create(Order(**arguments))
        if "update" not in arguments:
            return getattr(self._driver, operation)(**arguments)
        update = self._updates[arguments.pop("update")]
        update.processes.output = lambda text: self._send(id=call_id, output=text)
        if operation == "open":
            arguments["driver"] = self._driver
        return getattr(update, operation)(**arguments)

    def _load(self, section: dict[str, Any]) -> object:
        # Imported here, so that a Python without Ray gives an answer.
        from tidelog_bridge.loading import load

        self._section = section
        self._provider_class, self._driver_class = load(section)
        return None

    def _build(self, cluster: str) -> Traits:
        self._driver = self._driver_class(
            self._provider_class, self._section, cluster, lambda text: self._send(warning=text)
        )
        return self._driver.traits

    def _explain(self, call: dict[str, Any], error: BaseException) -> Failure:
        if "update" in call["args"]:
            # The error of a set-up goes into the log, which must hold no command and no output.
            self._send(id=call["id"], output=f"{type(error).__name__}: {error}\n")
            return failures.of_runner(error)
        return self._driver.explain(error) if self._driver else failures.explain(error)

    def _send(self, **message: object) -> None:
        line = json.dumps(message, default=dataclasses.asdict).encode() + b"\n"
        with self._writing:
            self._channel.sendall(line)


def _leave() -> NoReturn:
    """Runs no exit handler, as some providers tear the cluster down in theirs."""
    os._exit(0)


def serve() -> NoReturn:
    channel = socket.socket(fileno=_DESCRIPTOR)
    channel.setblocking(True)
    channel.set_inheritable(False)
    logging.basicConfig(stream=sys.stderr, level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    try:
        _Server(channel).run()
    finally:
        _leave()

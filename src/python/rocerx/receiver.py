"""Receiving from a port or a capture."""
import json
import logging
import math
import shlex
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from typing import Any

from . import _native
from ._native import Config, ConfigError, StreamConfig
from .buffer import Buffer

_LOG = logging.getLogger("rocerx")
_LEVELS = (logging.INFO, logging.WARNING, logging.ERROR)
_SLICE = 0.05  # seconds of waiting between two looks at Ctrl-C and the log
_OPEN_BUFFERS = 2  # the most that a stream fills at once

_Wait = Callable[[int], tuple[_native.Buffer | None, bool, int]]
_eal: tuple[_native.Eal, list[str]] | None = None


def _process_eal(config: Config, options: str | Sequence[str]) -> _native.Eal:
    """DPDK starts once in a process, so the first live receiver starts it for all."""
    global _eal
    arguments = shlex.split(options) if isinstance(options, str) else list(options)
    if _eal is None:
        _eal = _native.Eal(config, arguments), arguments
    if arguments and arguments != _eal[1]:
        raise ConfigError(f"the EAL already runs with the options {_eal[1]}; other ones need a new process")
    return _eal[0]


class Receiver:
    """Receives the streams of a configuration, from its ports or, with `pcap`, from a capture.

    `eal` holds DPDK's options, which override the configuration's. Make and start a live receiver on the main
    thread; after that any thread may use it. The library's messages go to the logger "rocerx".
    """

    def __init__(self, config: Config, *, pcap: str | PathLike[str] | None = None,
                 eal: str | Sequence[str] = ()) -> None:
        self.config = config
        self._replays = pcap is not None
        native = _native.Receiver(config, None if self._replays else _process_eal(config, eal), pcap)
        self._native: _native.Receiver | None = native
        self._handles = native.streams()
        self._configs = config.streams
        self._lent: list[weakref.WeakSet[_native.Buffer]] = [weakref.WeakSet() for _ in self._handles]
        self._lock = threading.Lock()
        self._started = False
        self._last_report = native.report()
        self._pass_on_log()

    def start(self) -> None:
        """Starts receiving. `with` does it, and so does the first wait for a buffer."""
        with self._lock:
            if self._native and not self._started:
                self._native.start()
                self._started = True

    def stop(self) -> None:
        """Delivers the open buffers and ends every stream; loops over them end after the last buffer."""
        self._started = True
        if native := self._native:
            native.stop()
        self._pass_on_log()

    def close(self) -> None:
        """Stops, and frees the ports. Held buffers and statistics() stay valid."""
        self.stop()
        if native := self._native:
            self._last_report = native.report()
        self._native = None

    def __enter__(self) -> "Receiver":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def stream(self, name: str) -> "Stream":
        names = [config.name for config in self._configs]
        if name not in names:
            raise ConfigError(f"no stream is named {name!r}; the pipeline has {names}")
        return Stream(self, names.index(name))

    def next(self, timeout: float | None = None) -> Buffer | None:
        """Like Stream.next(), for a buffer of any stream; its `stream` is the name."""
        return self._wait(self._next_of_any, timeout)

    def __iter__(self) -> Iterator[Buffer]:
        return iter(self.next, None)

    def statistics(self) -> dict[str, Any]:
        """Every counter, as in the file of `rocerx recv --report`."""
        native = self._native
        report: dict[str, Any] = json.loads(native.report() if native else self._last_report)
        return report

    def _next_of_any(self, nanoseconds: int) -> tuple[_native.Buffer | None, bool, int]:
        if native := self._native:
            return native.next(nanoseconds)
        left_over = (handle.next(0) for handle in self._handles)
        return next((found for found in left_over if found[0]), (None, True, 0))

    def _wait(self, wait: _Wait, timeout: float | None) -> Buffer | None:
        self.start()
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while True:
            contents, ended, index = wait(int(max(0, min(_SLICE, deadline - time.monotonic())) * 1e9))
            self._pass_on_log()
            if contents:
                return Buffer(self._configs[index].name, self._lend(contents, index))
            if ended:
                return None
            if time.monotonic() >= deadline:
                raise TimeoutError(f"no buffer within {timeout} s")

    def _lend(self, contents: _native.Buffer, index: int) -> _native.Buffer:
        """Copies a buffer only where lending it could stop the stream for good.

        A loop's variable still holds one buffer while the loop waits for the next, and a replay waits for free ones.
        A packed stream needs two at once, to move a message that outgrows the first.
        """
        buffers = self._configs[index].buffers
        lent = self._lent[index]
        moves_messages = self._configs[index].message_size == 0 and self._configs[index].rkey is None
        if buffers <= 1 + moves_messages or (self._replays and len(lent) + _OPEN_BUFFERS >= buffers):
            return contents.copy()
        lent.add(contents)
        return contents

    def _pass_on_log(self) -> None:
        if native := self._native:
            for severity, text in native.take_log():
                _LOG.log(_LEVELS[severity], "%s", text.decode(errors="backslashreplace"))


class Stream:
    """One stream of a receiver. Several threads may take its buffers; each buffer goes to one of them."""

    def __init__(self, receiver: Receiver, index: int) -> None:
        self._receiver = receiver
        self._handle = receiver._handles[index]
        self.config: StreamConfig = self._handle.config()

    def next(self, timeout: float | None = None) -> Buffer | None:
        """Waits, without the GIL, for the next buffer. None at the end; TimeoutError after `timeout` seconds."""
        return self._receiver._wait(self._handle.next, timeout)

    def __iter__(self) -> Iterator[Buffer]:
        return iter(self.next, None)

    def fileno(self) -> int:
        """For select or asyncio: readable while a buffer or the end may wait. Call next(0) until it times out."""
        return self._handle.fd()

    def flush(self) -> None:
        """Delivers the open buffers now."""
        self._handle.flush()

    def resync(self) -> None:
        """The same, and forgets the sender: its next packet starts an acquisition."""
        self._handle.resync()

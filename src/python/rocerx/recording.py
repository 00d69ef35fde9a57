"""What `rocerx recv --output` wrote, as memory-mapped arrays."""
import json
import re
import weakref
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, takewhile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._native import Error
from .buffer import Buffer

_VERSION = 1


def _sender(sender: dict[str, Any]) -> tuple[str, int, int]:
    return sender["ip"], sender["vlan"], sender["qpn"]


class _Recorded:
    """A buffer's contents, from its line of the index."""

    def __init__(self, part: "Part", line: dict[str, Any]) -> None:
        self._part = part
        self._line = line

    def data(self) -> NDArray[np.uint8]:
        return self._part._map()[self._line["offset"]:][:self._line["length"]]

    def info(self) -> dict[str, Any]:
        return self._line | {"sender": _sender(self._line["sender"])}

    def missing(self) -> list[tuple[int, int, str]]:
        return [(hole["first"], hole["count"], hole["cause"]) for hole in self._line["missing"]]

    def messages(self) -> list[tuple[int, int, int | None, tuple[str, int, int]]]:
        return [(message["offset"], message["length"], message["immediate"], _sender(message["sender"]))
                for message in self._line["messages"]]


class Part:
    """One pair of files. Only the buffers that the index lists in full count, so a run that was killed opens too."""

    def __init__(self, stream: str, index: Path) -> None:
        self.stream = stream
        self.index_path = index
        self.data_path = index.with_suffix(".bin")
        with index.open("rb") as lines:
            self._starts = list(accumulate(map(len, takewhile(lambda line: line.endswith(b"\n"), lines)), initial=0))
        self._last = self._line(len(self) - 1) if len(self) else {"offset": 0, "length": 0, "message_size": 0}
        self._size: int = self._last["offset"] + self._last["length"]
        if (size := self.data_path.stat().st_size) < self._size:
            raise Error(f"{self.data_path} has {size} bytes, but its index lists {self._size}; is the copy complete?")
        self._mapped: weakref.ref[NDArray[np.uint8]] | None = None

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, number: int) -> Buffer:
        return Buffer(self.stream, _Recorded(self, self._line(range(len(self))[number])))

    def __iter__(self) -> Iterator[Buffer]:
        return (self[number] for number in range(len(self)))

    @property
    def array(self) -> NDArray[np.uint8]:
        """Read-only: (buffers, messages, message_size) for slots, (buffers, bytes) for WRITEs, else bytes."""
        layout = self._last.get("layout")
        if layout == "slots":
            return self._map().reshape(len(self), -1, self._last["message_size"])
        return self._map().reshape(len(self), -1) if layout == "region" else self._map()

    def _line(self, number: int) -> dict[str, Any]:
        with self.index_path.open("rb") as lines:
            lines.seek(self._starts[number])
            text = lines.readline()
        try:
            line: dict[str, Any] = json.loads(text)
            version = line["version"]
        except (ValueError, KeyError, TypeError) as error:
            raise Error(f"{self.index_path}:{number + 1}: not a line of a recording's index") from error
        if version != _VERSION:
            raise Error(f"{self.index_path} has format version {version}, and this rocerx reads {_VERSION}; upgrade it")
        return line

    def _map(self) -> NDArray[np.uint8]:
        """A map holds an open file, so it is shared by the arrays that use it and goes with the last of them."""
        if self._size == 0:
            return np.empty(0, np.uint8)
        mapped = self._mapped() if self._mapped else None
        if mapped is None:
            mapped = np.memmap(self.data_path, np.uint8, "r", shape=(self._size,))
            self._mapped = weakref.ref(mapped)
        return mapped


class Recording:
    """The buffers of one stream, in order, across its rotated files."""

    def __init__(self, parts: list[Part]) -> None:
        self.parts = parts
        self._starts = list(accumulate(map(len, parts), initial=0))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, number: int) -> Buffer:
        number = range(len(self))[number]
        part = bisect_right(self._starts, number) - 1
        return self.parts[part][number - self._starts[part]]

    def __iter__(self) -> Iterator[Buffer]:
        return (buffer for part in self.parts for buffer in part)

    @property
    def array(self) -> NDArray[np.uint8]:
        """All of a recording that has one part, as Part.array."""
        if len(self.parts) > 1:
            raise Error(f"the recording is rotated into {len(self.parts)} files; use the array of each of its `parts`")
        return self.parts[0].array


def open_recording(path: str | PathLike[str]) -> Recording:
    """Opens FOLDER/NAME with all its rotated files, one .bin or .jsonl file, or a folder that holds one stream."""
    path = Path(path).absolute()
    folder, name = (path, None) if path.is_dir() else (path.parent, path.name)
    indexes: dict[str, list[Path]] = {}
    for index in sorted(folder.glob("*.jsonl"), key=lambda index: (len(index.name), index.name)):
        indexes.setdefault(re.sub(r"\.[0-9]{6,}$", "", index.stem), []).append(index)
    for stream, files in indexes.items():
        whole = stream == name or (name is None and len(indexes) == 1)
        chosen = [file for file in files if whole or name in (file.name, file.stem, f"{file.stem}.bin")]
        if chosen and (whole or name not in indexes):
            return Recording([Part(stream, file) for file in chosen])
    choices = ", ".join(str(folder / stream) for stream in indexes)
    raise Error(f"{path} is not one recording; " + (f"choose from {choices}" if choices else "no index was found"))

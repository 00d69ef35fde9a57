"""A buffer and what is known of it, the same whether it is live or recorded."""
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Sender(NamedTuple):
    ip: str
    vlan: int  # 0: untagged
    qpn: int  # UD only


@dataclass(frozen=True)
class Hole:
    """A zeroed run of slots or, in a WRITE window, of bytes."""
    first: int
    count: int
    cause: str  # never_arrived, bad_icrc or no_buffer


class Message(NamedTuple):
    """One message of a packed buffer, or one WRITE with an immediate."""
    offset: int
    length: int
    immediate: int | None
    sender: Sender


@dataclass(frozen=True)
class BufferInfo:
    """The fields of a recording's index that describe the buffer as a whole."""
    sequence: int
    layout: str
    message_size: int
    message_count: int
    address: int
    first_time_ns: int
    last_time_ns: int
    first_psn: int
    sender: Sender
    several_senders: bool
    closed: str
    aligned: bool
    flagged: int
    unplaced_loss: int | None


class Contents(Protocol):
    """A live buffer or a recorded one. Each part is converted only when it is asked for."""

    def data(self) -> NDArray[np.uint8]: ...
    def info(self) -> dict[str, Any]: ...
    def missing(self) -> list[tuple[int, int, str]]: ...
    def messages(self) -> list[tuple[int, int, int | None, tuple[str, int, int]]]: ...


class Buffer:
    """A live buffer returns to its stream once this object and every array made from it are gone."""

    def __init__(self, stream: str, contents: Contents) -> None:
        self.stream = stream
        self._contents = contents

    @cached_property
    def array(self) -> NDArray[np.uint8]:
        """The payloads, not copied: (messages, message_size) for slots, else one dimension of bytes."""
        data = self._contents.data()
        return data.reshape(-1, self.info.message_size) if self.info.layout == "slots" else data

    @cached_property
    def info(self) -> BufferInfo:
        known = self._contents.info()
        values = {field.name: known[field.name] for field in fields(BufferInfo)}
        values["sender"] = Sender(*values["sender"])
        return BufferInfo(**values)

    @cached_property
    def missing(self) -> list[Hole]:
        """The zeroed holes, in order, as indices along the first axis of `array`."""
        return [Hole(*hole) for hole in self._contents.missing()]

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """False in the holes and True elsewhere, along the first axis of `array`."""
        mask = np.ones(len(self.array), dtype=np.bool_)
        for hole in self.missing:
            mask[hole.first:hole.first + hole.count] = False
        return mask

    @cached_property
    def messages(self) -> list[Message]:
        """The messages of a packed buffer, or the WRITEs that carried an immediate; none for slots."""
        return [Message(offset, length, immediate, Sender(*sender))
                for offset, length, immediate, sender in self._contents.messages()]

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    def __repr__(self) -> str:
        return f"<Buffer {self.info.sequence} of {self.stream!r}: {self.array.shape}, {len(self.missing)} holes>"

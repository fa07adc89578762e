"""What every store does."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import msgspec

from ddbdiag.errors import CannotRun
from ddbdiag.files import format_version
from ddbdiag.watch.state import FORMAT_VERSION, State
from ddbdiag.watch.store import migrations

INCIDENTS = "incidents"


class StoreFailure(CannotRun):
    """The store cannot be read or written."""


class Busy(Exception):
    """Another pass has the state."""


class Damaged(Exception):
    """A state is there, and no copy of it is sound."""


class Store(ABC):
    """Named files, and among them the state, which only one pass at a time can hold."""

    address: str

    @abstractmethod
    def get(self, name: str) -> bytes | None: ...

    @abstractmethod
    def put(self, name: str, content: bytes) -> None: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def peek(self) -> State | None:
        """The state, without taking it. Raises Damaged."""

    @abstractmethod
    def take(self) -> State | None:
        """None if there is no state yet. Raises Busy or Damaged."""

    @abstractmethod
    def save(self, state: State, hold_seconds: float) -> None:
        """Keep other passes out for `hold_seconds` at most; 0 lets go. Raises Busy if one has got in."""

    @abstractmethod
    def close(self) -> None: ...

    def _encode(self, state: State) -> bytes:
        """A state that would not open again must not replace one that does."""
        content = msgspec.json.encode(state)
        try:
            msgspec.json.decode(content, type=State)
        except msgspec.ValidationError as error:
            raise StoreFailure(f"The state was not saved, since it would not open again: {error}.") from error
        return content

    def _first_sound(self, copies: Iterator[bytes | None], ledger: bytes = b"") -> State | None:
        damaged = False
        for content in (content for content in copies if content is not None):
            try:
                if (version := format_version(content)) > FORMAT_VERSION:
                    raise StoreFailure(
                        f"The state in {self.address} has format {version}, from a newer ddbdiag. Upgrade."
                    )
                if version < FORMAT_VERSION:
                    return migrations.read(content, ledger, self.address)
                return msgspec.json.decode(content, type=State)
            except (ValueError, RecursionError):
                damaged = True
        if damaged:
            raise Damaged
        return None

"""What references name. The agent resends every original, so its history is enough to find them."""

from collections.abc import Sequence

from blake3 import blake3

from foldline.history.item import REFERENCE_DIGITS, Item, Role

LISTED_CHARS = 160


def run_reference(run: Sequence[Item]) -> str:
    """One reference for the opening stretch of a history. It recalls as a table of contents."""
    return _named(blake3(b"".join([item.digest for item in run])))


def _named(hasher: blake3) -> str:
    return f"fold:{hasher.hexdigest(REFERENCE_DIGITS // 2)}"


class Originals:
    def __init__(self, history: Sequence[Item]) -> None:
        self.history = history

    def find(self, ref: str) -> Item | None:
        for item in reversed(self.history):
            if item.ref == ref:
                return item
        hasher = blake3()
        for length, item in enumerate(self.history, 1):
            if _named(hasher.update(item.digest)) == ref:
                return Item(Role.RESULT, table_of_contents(self.history[:length]))
        return None


def table_of_contents(run: Sequence[Item]) -> str:
    return "".join(f"{item.ref} {item.role}: {_opening(item)}\n" for item in run)


def _opening(item: Item) -> str:
    said = [f"{call.name} {call.arguments[:LISTED_CHARS]}" for call in item.calls]
    return " ".join("; ".join(said or [item.content[:LISTED_CHARS]]).split())

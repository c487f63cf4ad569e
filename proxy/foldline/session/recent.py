"""A cache with a cap on its weight, cheap enough to consult for every item of every request."""

from collections.abc import Callable, Sequence


class Recent[Key, Value]:
    """Two generations, so that a hit needs no bookkeeping and threads need no lock."""

    def __init__(self, capacity: int, weigh: Callable[[Value], int]) -> None:
        self._half = capacity // 2
        self._weigh = weigh
        self._young: dict[Key, Value] = {}
        self._old: dict[Key, Value] = {}
        self._weight = 0

    def get(self, key: Key) -> Value | None:
        value = self._young.get(key)
        if value is None and (value := self._old.pop(key, None)) is not None:
            self.put(key, value)
        return value

    def young(self, keys: Sequence[Key]) -> list[Value | None]:
        """The quick part of `get`, for many keys."""
        return list(map(self._young.get, keys))

    def put(self, key: Key, value: Value) -> None:
        if self._weight > self._half:
            self._old, self._young, self._weight = self._young, {}, 0
        self._young[key] = value
        self._weight += self._weigh(value)

    def discard(self, key: Key) -> None:
        self._old.pop(key, None)
        if (value := self._young.pop(key, None)) is not None:
            self._weight -= self._weigh(value)

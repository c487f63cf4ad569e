"""The running bills, with foldline and without."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from foldline.engine.report import Report
from foldline.savings import Bills, bills_for


class Cashier:
    """Loading the prices takes 0.3 s of CPU, so turns wait for it until someone wants the sum."""

    def __init__(self, book: Callable[[Bills | None], None], patience: int) -> None:
        """`book` gets None for a model with no price. At most `patience` turns are left waiting."""
        self._book, self._patience = book, patience
        self._waiting: deque[Report] = deque()
        self._has_prices = False
        self._catching_up = threading.Thread(target=self.settle, daemon=True)

    def take(self, report: Report) -> None:
        self._waiting.append(report)
        if self._has_prices:
            self.settle()
        elif len(self._waiting) >= self._patience and not self._catching_up.ident:
            self._catching_up.start()

    def settle(self) -> None:
        """The first call is slow: make it off the event loop."""
        with suppress(IndexError):  # another thread may take the last one
            while self._waiting:
                self._book(bills_for(self._waiting.popleft()))
                self._has_prices = True

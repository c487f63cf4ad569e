"""A task three windows long, and the scripted model that works through it with any agent's tools.

The model reads ledgers until the agent's history is three times the window. By then the first is
out of its sight, so it recalls a passphrase from the middle of that one. Then it reads on, which
shows that the hidden round is found again in the history as this agent sends it back, and it
recalls once more, in the same reply as a call of the agent's.
"""

import json
import random
import re
from itertools import pairwise

from tests.endpoint import Call, reply, say

RECALL = "foldline_recall"
REFERENCE = r"fold:[0-9a-f]{12,}"
PROMPT = "Read every ledger, then tell me the passphrase in the first."
PASSPHRASE = "the heron waits by the mill"
WORDS = "amber barley cedar dune ember fern gravel hazel iris juniper kelp linen moss".split()  # noqa: SIM905
LEDGERS_PER_WINDOW = 8
MAX_LEDGER = 8000  # characters; Codex and mini-swe-agent cut a command's output at 10,000


def ledger(number, characters):
    choose = random.Random(number).choices
    lines = [" ".join(choose(WORDS, k=10)) for _ in range(characters // 56)]
    if number == 0:
        lines[len(lines) // 2] = f"the passphrase is {PASSPHRASE}"
    return "\n".join(lines) + "\n"


class LongTask:
    """`read` makes the agent's own call for a path; `finish` makes the last reply from its text."""

    def __init__(self, endpoint, read=lambda path: Call("read_file", {"path": path}), finish=say):
        self.endpoint, self.read, self.finish = endpoint, read, finish
        window = endpoint.window * endpoint.chars_per_token
        size = min(window // LEDGERS_PER_WINDOW, MAX_LEDGER)
        self.files = {f"ledger{n:02}.txt": ledger(n, size) for n in range(3 * window // size + 2)}
        self.turns = []
        self._replies = self._work()
        endpoint.otherwise = self._answer

    def _answer(self, request):
        if not request.tools:
            return say("Ledgers")  # some agents ask for a title on the side
        self.turns.append(request)
        return next(self._replies)

    def _work(self):
        *early, later, last = self.files
        for path in early:
            yield reply(thinking=f"On to {path}.", calls=[self.read(path)])
        search = Call(RECALL, {"search": "the passphrase is"})
        yield reply("Looking back. ", thinking="That was long ago.", calls=[search])
        found = re.search(REFERENCE, self.turns[-1].results[-1].text)
        yield reply("Found it.", thinking="Two to go.", calls=[self.read(later)])
        again = Call(RECALL, {"ref": found and found[0], "search": "passphrase"})
        yield reply(thinking="Once more, to be sure.", calls=[again, self.read(last)])
        recalled = [result.text for result in self.turns[-1].results if result.name == RECALL]
        found = re.search(r"the passphrase is ([a-z ]+)", "".join(recalled[-1:]))
        yield self.finish(f"It is: {found[1] if found else 'not found'}.")

    def check(self, seen_by_agent):
        """Assert foldline's promises, given everything that the agent printed or kept."""
        seen = seen_by_agent if isinstance(seen_by_agent, str) else json.dumps(seen_by_agent)
        assert [request.error for request in self.endpoint.invalid] == []
        assert self.endpoint.overflows == []
        assert f"It is: {PASSPHRASE}." in seen
        assert RECALL not in seen and not re.search(REFERENCE, seen)

        *reading, recalling, hidden, reading_on, last = self.turns
        assert PASSPHRASE in reading[1].text and PASSPHRASE not in recalling.text
        assert PASSPHRASE in hidden.results[-1].text
        listed = f"{RECALL} the passphrase is" in reading_on.text  # by a checkpoint just then
        assert listed or hidden.calls[-1] in reading_on.calls, "the hidden round was lost"
        with_new_results = [*reading[1:], recalling, reading_on, last]
        for request, text in zip(with_new_results, self.files.values(), strict=True):
            assert text.splitlines()[-1] in request.text, "the agent's tool did not run"
        assert all(RECALL in request.tools and PROMPT in request.text for request in self.turns)
        assert 1 <= self.folds <= len(self.turns) // 3, "the prompt cache did not stay warm"

    @property
    def folds(self):
        return sum(not later.extends(earlier) for earlier, later in pairwise(self.turns))

"""A task three windows long, and the scripted model that works through it with any agent's tools.

The model reads ledgers until the agent's history is three times the window. By then the first is
out of its sight, so it recalls that one, and answers with a passphrase from the middle of it.
"""

import json
import random
import re

from tests.endpoint import Call, reply, say

RECALL = "foldline_recall"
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
        self.files = {f"ledger{n:02}.txt": ledger(n, size) for n in range(3 * window // size)}
        self.turns = []
        endpoint.otherwise = self.answer

    def answer(self, request):
        if not request.tools:
            return say("Ledgers")  # some agents ask for a title on the side
        self.turns.append(request)
        paths = list(self.files)
        if len(self.turns) <= len(paths):
            path = paths[len(self.turns) - 1]
            return reply(thinking=f"On to {path}.", calls=[self.read(path)])
        if len(self.turns) == len(paths) + 1:
            recall = Call(RECALL, {"search": "the passphrase is"})
            return reply("Looking back. ", thinking="That was long ago.", calls=[recall])
        found = re.search(r"the passphrase is ([a-z ]+)", request.results[-1].text)
        return self.finish(f"It is: {found[1] if found else 'not found'}.")

    def check(self, seen_by_agent):
        """Assert foldline's promises, given everything that the agent printed or kept."""
        seen = seen_by_agent if isinstance(seen_by_agent, str) else json.dumps(seen_by_agent)
        assert [request.error for request in self.endpoint.invalid] == []
        assert f"It is: {PASSPHRASE}." in seen
        assert RECALL not in seen and not re.search(r"fold:[0-9a-f]{12}", seen)

        *reading, recalling, _ = self.turns
        assert len(reading) == len(self.files), "a turn was repeated or skipped"
        for request, text in zip(self.turns[1:], self.files.values(), strict=False):
            assert text.splitlines()[-1] in request.results[-1].text, "the agent's tool did not run"
        assert PASSPHRASE in reading[1].text and PASSPHRASE not in recalling.text
        assert all(RECALL in request.tools and PROMPT in request.text for request in self.turns)
        assert self.endpoint.overflows == []
        assert 1 <= self.folds <= len(self.turns) // 2, "the prompt cache did not stay warm"

    @property
    def folds(self):
        return sum(not b.extends(a) for a, b in zip(self.turns, self.turns[1:], strict=False))

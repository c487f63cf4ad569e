"""That nothing is lost, checked as a model could: by recalling every reference in its sight."""

import re
from collections import defaultdict

from foldline.history import reference, to_bytes
from tests.endpoint import call, reply, say
from tests.runs import RECALL, recalled, refs_in

# Few enough that each page has room in a small window.
RECALLS_AT_ONCE = 4
TABLE_OF_CONTENTS = re.compile(r"fold:[0-9a-f]{12} (user|assistant|result): ")


def recall_all(agent, endpoint, unseen=()):
    """Page through every reference that the model is shown next, and these, in copies of the agent.

    Each must give a table of contents, or the very text whose hash it is.
    """
    endpoint.script(say("ok"))
    agent.fork().ask()
    wanted = [(ref, 1) for ref in dict.fromkeys([*refs_in(endpoint.accepted[-1].text), *unseen])]
    texts = defaultdict(str)
    while asked := wanted[:RECALLS_AT_ONCE]:
        del wanted[:RECALLS_AT_ONCE]
        endpoint.script(reply(calls=[call(RECALL, ref=r, line=n) for r, n in asked]), say("ok"))
        agent.fork().ask()
        pages = endpoint.accepted[-1].results[-len(asked) :]
        for (ref, line), page in zip(asked, pages, strict=True):
            assert page.text.startswith(f"[foldline: {ref}, lines {line}-"), page.text
            texts[ref] += recalled(page)
            if more := re.match(r".*goes on at line (\d+)", page.text):
                wanted.append((ref, int(more[1])))
    for ref, text in texts.items():
        assert reference(to_bytes(text)) == ref or TABLE_OF_CONTENTS.match(text), text
    return texts

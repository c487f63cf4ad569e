"""foldline's promises, as assertions about what the endpoint was sent."""

import re

from foldline.history import reference, to_bytes
from tests.endpoint import call, reply, say
from tests.runs import RECALL, recalled, refs_in

# Few enough that each page has room in a small window.
RECALLS_AT_ONCE = 4


def assert_every_reference_recalls(agent, endpoint, originals=()):
    """Ask a copy of the agent, and have the model recall each reference that it can see.

    Each must be found. One that names any of the `originals` must give the opening of that text.
    """
    texts = {reference(to_bytes(text)): text for text in originals}
    asked, seen = set(), []

    def recall_more(request):
        if not asked:
            seen.extend(dict.fromkeys(refs_in(request.text)))
        refs = [ref for ref in seen if ref not in asked][:RECALLS_AT_ONCE]
        asked.update(refs)
        return reply(calls=[call(RECALL, ref=ref, count=3) for ref in refs]) if refs else say("ok")

    while not asked or len(asked) < len(seen):
        before, count = len(asked), len(endpoint.accepted)
        endpoint.script(recall_more)
        agent.fork().ask()
        if len(asked) == before:
            break
        [*_, answered] = endpoint.accepted[count:]
        pairs = list(zip(answered.calls, answered.results, strict=True))[before - len(asked) :]
        for each, result in pairs:
            ref = each.arguments["ref"]
            assert re.match(rf"\[foldline: {ref}, lines 1-", result.text), result.text
            assert texts.get(ref, recalled(result)).startswith(recalled(result))
    return seen

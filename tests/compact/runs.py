"""Histories to fold, and an agent's run through them turn by turn."""

import json
import random
import re
from dataclasses import replace

from foldline.compact import RECOVERY_STEPS, Budget, Context, FoldState, Rules, Signals
from foldline.history import Call, Item, Originals, Role, steps_of

WORDS = [
    "amber",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "heron",
    "inlet",
    "jetty",
    "knoll",
    "larch",
    "marsh",
]
REFERENCE = re.compile(r"fold:[0-9a-f]{12}")


def lines(name, count):
    """Text that shares no line with that of another name: about 15 tokens a line."""
    choices = random.Random(name).choices
    return "".join(f"{name}_{n} = {' '.join(choices(WORDS, k=6))}\n" for n in range(count))


def user(text="Mend the parser."):
    return Item(Role.USER, text)


def said(text, **fields):
    return Item(Role.ASSISTANT, text, **fields)


def call(tool, **arguments):
    return Call("call_0", tool, json.dumps(arguments))


def result(text, **fields):
    return Item(Role.RESULT, text, call_id="call_0", **fields)


def step(tool, output, **arguments):
    return [said("", calls=(call(tool, **arguments),)), result(output)]


def work(count, name="job", size=40):
    steps = (
        step("bash", lines(f"{name}{n}", size), command=f"run {name}{n}") for n in range(count)
    )
    return [item for items in steps for item in items]


def commands(count, size=40):
    """The same for an agent without tools."""
    history = []
    for n in range(count):
        history.append(said(f"THOUGHT: {' '.join(WORDS * 8)} {n}\n\n```bash\nrun job{n}\n```"))
        history.append(user(lines(f"job{n}", size)))
    return history


def context(history, window=None, *, fixed=0, has_tools=True, **rules):
    return Context(history, has_tools, Rules(**rules), Budget(window, fixed), FoldState())


def fitted(context, signals=None):
    """What a turn does before it sends."""
    if cause := context.due(signals or Signals()):
        context = context.checkpointed(cause) or context
    for severity in range(1, RECOVERY_STEPS + 1):
        if not context.fits:
            context = context.reduced(severity) or context
    return context


def turns(history, window=None, **settings):
    """The context that is sent for each request of the run."""
    last = context([], window, **settings)
    for end in [*(step.start for step in steps_of(history)), len(history)]:
        last = fitted(replace(last, history=history[:end], earlier=last.view))
        yield last


def checkpoints(contexts):
    return {context.state.checkpoint for context in contexts} - {None}


def shown(context):
    return "\n".join(item.content for item in context.items)


def reachable(context):
    """The references that the model can get at, with those that a table of contents lists."""
    originals, found = Originals(context.history), set(REFERENCE.findall(shown(context)))
    targets = [originals.find(ref) for ref in found]
    assert all(targets), "a reference names nothing"
    return found.union(*(REFERENCE.findall(target.text) for target in targets))

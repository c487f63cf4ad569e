"""One change to a JSON value in some line of an input."""

import copy
import json
import random

ODD = [None, True, -1, 0, 1, 2**70, 1.5, float("inf"), "", " ", "\ud83d", "\\ud83d", "İ", [], {}]


def mutated(data, seed):
    """None if the line that it picks holds no JSON object."""
    pick = random.Random(seed).choice
    lines = data.split(b"\n")
    at = pick([at for at, line in enumerate(lines) if b"{" in line] or [0])
    head, brace, rest = lines[at].partition(b"{")
    try:
        value = json.loads(brace + rest)
        places = list(places_in(value))
        (holder, key), (donor, other) = pick(places), pick(places)
    except ValueError, RecursionError, IndexError:
        return None
    graft = copy.deepcopy(donor[other])
    match pick(["odd", "odd", "graft", "add", "delete"]):
        case "odd":
            holder[key] = pick(ODD)
        case "graft":
            holder[key] = graft
        case "add" if isinstance(holder, list):
            holder.insert(key, graft)
        case "add":
            holder[str(other)] = graft
        case "delete":
            del holder[key]
    lines[at] = head + json.dumps(value).encode()
    return b"\n".join(lines)


def places_in(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places_in(value[key])

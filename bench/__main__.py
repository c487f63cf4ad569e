"""`python -m bench [CASE…] [--peer PROGRAM]` prints a Markdown table for each case."""

import argparse
import gc
import resource

import uvloop

from bench import fleets, streams, turns
from bench.proxies import Stage
from bench.wire import Endpoint

CASES = {
    case.__name__: case
    for case in (
        *(turns.known, turns.unknown, turns.checkpoint, turns.recall),
        *(streams.events, streams.crowd),
        *(fleets.redis, fleets.sessions, fleets.soak, fleets.start, fleets.replay),
    )
}


def show(row):
    print("|", " | ".join(map(cell, row)), "|", flush=True)


def cell(value):
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.{2 if value < 10 else 1}f}" if isinstance(value, float) else str(value)


async def main(names, peer):
    async with Endpoint().serving() as endpoint:
        for name in names:
            print(f"\n{CASES[name].__doc__}\n")
            rows = CASES[name](Stage(endpoint, peer))
            show(heading := await anext(rows))
            show(["---"] * len(heading))
            async for row in rows:
                show(row)
            gc.collect()


parser = argparse.ArgumentParser(prog="python -m bench")
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; or all")
parser.add_argument("--peer", metavar="PROGRAM", help="the full path of CliffCompaction's `cliff`")
options = parser.parse_args()
if strange := set(options.cases) - set(CASES):
    parser.error(f"there is no case {strange.pop()!r}")
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
gc.disable()  # a pause here would be taken for the proxy's
uvloop.run(main(options.cases or CASES, options.peer))

"""Runs each target in a process of its own, since libFuzzer never returns."""

import argparse
import subprocess
import sys
from pathlib import Path

import atheris

from fuzz.mutations import mutated

NAMES = ("requests", "events", "overflows", "recalls")
# The corpus grows from run to run, and a failing input is saved beside it.
FOLDER = Path(__file__).with_name(".corpus")
SECONDS_FOR_AN_INPUT, LONGEST_INPUT = 20, 12_000


def mutate(data, longest, seed):
    """Changes to bytes seldom leave valid JSON, so two in three are made to its values."""
    changed = mutated(data, seed) if seed % 3 else None
    return changed if changed and len(changed) <= longest else atheris.Mutate(data, longest)


def fuzz(name, seconds):
    with atheris.instrument_imports(include=["foldline"]):
        from fuzz import seeds, targets

    corpus = FOLDER / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(getattr(seeds, name)()):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = {
        "max_total_time": seconds,
        "timeout": SECONDS_FOR_AN_INPUT,
        "max_len": LONGEST_INPUT,
        "artifact_prefix": f"{corpus}-",
    }
    arguments = [name, str(corpus), *(f"-{option}={value}" for option, value in options.items())]
    atheris.Setup(arguments, getattr(targets, name), custom_mutator=mutate)
    atheris.Fuzz()


parser = argparse.ArgumentParser("python -m fuzz")
parser.add_argument("targets", nargs="*", default=NAMES, help=f"of {', '.join(NAMES)}")
parser.add_argument("--seconds", type=int, default=300, help="for each target")
given = parser.parse_args()
if unknown := set(given.targets) - set(NAMES):
    parser.error(f"there is no target {unknown.pop()!r}")
if len(given.targets) == 1:
    fuzz(*given.targets, given.seconds)
command = [sys.executable, "-m", "fuzz", "--seconds", str(given.seconds)]
failed = [name for name in given.targets if subprocess.call([*command, name])]
sys.exit(f"these found a fault: {', '.join(failed)}" if failed else 0)

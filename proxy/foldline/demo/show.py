"""The same run twice, without foldline and with it, drawn in the terminal."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from rich.console import Console
from rich.text import Text

from foldline.demo import task
from foldline.demo.agent import work
from foldline.demo.endpoint import WINDOW, create_endpoint
from foldline.demo.model import RECALL, Message
from foldline.engine.report import Report
from foldline.server.app import create_app
from foldline.server.serving import in_background
from foldline.settings import Settings

HOSTS = 118
TURNS_A_ROW = 15
BAR = 32


def show(console: Console) -> bool:
    """False if the run through foldline did not end with the right answer."""
    audit = task.Audit(HOSTS)
    heard: list[tuple[Message, Message]] = []
    reports: list[Report] = []
    endpoint = create_endpoint(lambda messages, reply: heard.append((messages[-1], reply)))
    console.print(
        f"An agent reads {HOSTS} deploy logs, then is asked about one line of log {task.KEY_HOST}."
        f"\nIts scripted model has a window of {WINDOW:,} tokens, and knows only what it is sent."
    )
    with TemporaryDirectory(prefix="foldline-demo-") as folder, in_background(endpoint) as origin:
        console.print("\nWithout foldline", style="bold")
        _draw(console, work(f"{origin}/v1", audit))

        console.print("\nWith foldline", style="bold")
        # Unlike Settings(), this takes nothing from the environment.
        settings = Settings.model_construct(
            upstream=f"{origin}/v1", store=str(Path(folder, "foldline.db"))
        )
        with in_background(create_app(settings, [reports.append])) as proxy:
            last = _draw(console, work(f"{proxy}/v1", audit))
    if last.is_error:
        return False

    answer = last.json()["choices"][0]["message"]["content"]
    console.print("\nThe last turn", style="bold")
    _retell(console, heard, answer)
    if audit.key not in answer:
        console.print(f"\nThat is wrong: the key was {audit.key}.", style="red")
        return False
    _sum_up(console, reports)
    return True


def _draw(console: Console, turns: Iterable[httpx.Response]) -> httpx.Response:
    for turn, response in enumerate(turns, 1):
        if response.is_error:
            console.print(f"  turn {turn:>3}  ", Text("dead", "bold red"), sep="", end="")
            console.print(f" ({response.status_code} {response.json()['error']['code']})")
        elif turn % TURNS_A_ROW == 0:
            sent = response.json()["usage"]["prompt_tokens"]
            full = round(BAR * sent / WINDOW)
            block, gap = "#." if console.options.ascii_only else "█·"
            row = Text.assemble(
                f"  turn {turn:>3}  ",
                (block * full, "cyan"),
                (gap * (BAR - full), "dim"),
                f" {sent:>6,} tokens",
            )
            if asked := response.headers.get("x-foldline-tokens-in"):
                row.append(f" of the agent's {int(asked):,}", "dim")
            console.print(row)
    return response


def _retell(console: Console, heard: list[tuple[Message, Message]], answer: str) -> None:
    """The dim lines are the hidden round, as the endpoint saw it."""
    console.print(f"  agent     {task.QUESTION}")
    (_, request), (result, _) = heard[-2:]
    for call in request.get("tool_calls", ()):
        console.print(f"  model     {RECALL} {call['function']['arguments']}", style="dim")
        console.print(f"  foldline  {result['content'].splitlines()[-1]}", style="dim")
    console.print("  model    ", Text(answer, "bold green"))


def _sum_up(console: Console, reports: list[Report]) -> None:
    asked = sum(report.tokens_in for report in reports)
    sent = sum(usage.prompt for report in reports for usage in report.usage)
    folds = sum(len(report.checkpoints) for report in reports)
    console.print(
        f"\nThat is the right key. The agent saw nothing of the {folds} folds or the recall."
        f"\nIn {len(reports)} turns it sent {asked:,} prompt tokens, and the model read {sent:,}."
        "\n\nNow try your own:  foldline run -- YOUR-AGENT"
    )

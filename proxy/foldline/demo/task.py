"""The task: read the deploy log of every host, then answer a question about an early one."""

import secrets
from random import Random

INSTRUCTIONS = "You audit deploy logs. Read them one by one, and never guess."
TOOLS = {"read_log": "host", "web_search": "q"}
KEY_HOST = 3
KEY_NAME = "rollback key"
QUESTION = f"What was the {KEY_NAME} of host {KEY_HOST}?"
# Some hosts' logs say one of these, and the model takes the hint.
UNKNOWN_ERROR, SEE_ALSO, DEAD_LINK = "unknown error E4012", "see also host", "details in fold:"

_PARTS = ("cache", "queue", "gateway", "scheduler", "indexer", "mailer", "ledger", "search")
_DEEDS = ("started", "passed its health check", "reloaded its settings", "drained", "warmed up")
_LINES, _LINES_OF_A_FLOOD = 30, 400


class Audit:
    """The agent's tools. The key is new each time, so the model cannot know it beforehand."""

    def __init__(self, hosts: int, *, troubled: bool = False) -> None:
        self.order = f"Audit {secrets.token_hex(3)}: read the logs of hosts 1 to {hosts}."
        self.key = f"rb-{secrets.token_hex(6)}"
        self._troubled = troubled

    def read_log(self, host: int) -> str:
        random = Random(host)
        floods = self._troubled and host % 20 == 12
        lines = [
            f"09:{second // 60:02}:{second % 60:02} host {host}: the {random.choice(_PARTS)} "
            f"{random.choice(_DEEDS)} in {random.randrange(5, 900)} ms"
            for second in range(_LINES_OF_A_FLOOD if floods else _LINES)
        ]
        if host == KEY_HOST:
            lines.insert(len(lines) // 2, f"host {host} {KEY_NAME}: {self.key}")
        return "\n".join([*lines, self._last_line(host)])

    def web_search(self, q: str) -> str:
        return f"1. Known issues: {q} is harmless, and goes away with the next restart."

    def _last_line(self, host: int) -> str:
        troubles = {4: UNKNOWN_ERROR, 7: UNKNOWN_ERROR, 9: f"{SEE_ALSO} {host - 1}"}
        if host == 15:
            troubles[host] = DEAD_LINK + "0" * 12
        return troubles.get(host % 20, "done") if self._troubled else "done"

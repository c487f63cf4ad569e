"""The agent's process. It has the terminal, and foldline is as little in its way as can be."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

PASSED_ON = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)


def run_to_end(argv: Sequence[str], env: Mapping[str, str]) -> int:
    """The exit status, as a shell would give it."""
    agent: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if agent is None:
            early.append(number)
        # The terminal has sent it to the agent too, and to many a second Ctrl-C means "quit".
        elif not (number in FROM_THE_KEYBOARD and _is_in_foreground()):
            agent.send_signal(number)

    for name in PASSED_ON:
        # What `nohup` ignores must stay ignored, for the agent to inherit.
        if signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
            signal.signal(signal.Signals[name], pass_on)
    # Descriptors that foldline inherited, as in `agent <(command)`, are meant for the agent.
    agent = subprocess.Popen(argv, env=env, close_fds=False)
    for number in early:
        agent.send_signal(number)
    status = agent.wait()
    # People leave an agent by pressing Ctrl-C several times; a late one must not lose its status.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    return status if status >= 0 else 128 - status


def _is_in_foreground() -> bool:
    try:
        with open(os.ctermid(), "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False

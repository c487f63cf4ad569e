"""Any program that takes its endpoint from the environment, as the SDKs and LiteLLM do."""

import io
from pathlib import Path

from dotenv import dotenv_values
from platformdirs import user_config_path

from .launch import Launch, LaunchError, read_config

# The providers' own SDKs read the first of each; LiteLLM, LangChain and aider read the others.
OPENAI_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
ANTHROPIC_VARIABLES = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
MINI_SWE_AGENT = ("mini", "mini-extra", "mini-swe-agent")


def redirect(launch: Launch) -> None:
    known = _own_dotenv(launch) | launch.env
    chosen = launch.anthropic_upstream or launch.upstream
    for variables, proxy, is_chosen in (
        (OPENAI_VARIABLES, launch.openai_proxy, launch.upstream),
        (ANTHROPIC_VARIABLES, launch.anthropic_proxy, chosen),
    ):
        # Libraries rank these differently, so setting one more could change which endpoint wins.
        in_use = [name for name in variables if known.get(name)]
        if is_chosen:
            in_use = list(variables)
        elif not in_use:
            _refuse_to_overrule_dotenv(variables)
        for name in in_use or variables[:1]:
            launch.env[name] = proxy(known.get(name))
    if azure := known.get("AZURE_OPENAI_ENDPOINT"):
        launch.env["AZURE_OPENAI_ENDPOINT"] = launch.proxy_for(azure)


def keep_loopback_direct(env: dict[str, str]) -> None:
    """A company's HTTP proxy cannot reach this machine's loopback."""
    if any(name.lower() in ("http_proxy", "https_proxy", "all_proxy") for name in env):
        direct = env.get("no_proxy") or env.get("NO_PROXY")
        if direct != "*":
            env["no_proxy"] = env["NO_PROXY"] = f"{direct},127.0.0.1" if direct else "127.0.0.1"


def _own_dotenv(launch: Launch) -> dict[str, str]:
    if Path(launch.argv[0]).stem not in MINI_SWE_AGENT:
        return {}
    folder = launch.env.get("MSWEA_GLOBAL_CONFIG_DIR") or user_config_path("mini-swe-agent")
    return _read_dotenv(Path(folder, ".env"))


def _refuse_to_overrule_dotenv(variables: tuple[str, ...]) -> None:
    """Our variable would win over the file's, and take the file's key to the default provider.

    Following the file is no safer: a cloned repository could name any host in it.
    """
    candidates = (folder / ".env" for folder in (Path.cwd(), *Path.cwd().parents))
    nearest = next(filter(Path.is_file, candidates), None)
    if nearest and (names := _read_dotenv(nearest).keys() & variables):
        raise LaunchError(
            f"{nearest} sets {min(names)}, and foldline cannot tell whether the agent reads that "
            "file. Export the variable, or pass --upstream."
        )


def _read_dotenv(path: Path) -> dict[str, str]:
    values = read_config(path, lambda text: dotenv_values(stream=io.StringIO(text)))
    return {name: value for name, value in values.items() if value}

"""At a checkpoint, a model of the operator's choice may write the digest."""

import asyncio
import logging
from contextlib import suppress

import httpx

from foldline.compact import Context
from foldline.dialects.reply import MISSHAPEN
from foldline.engine.briefing import completed, messages_for
from foldline.engine.report import Report
from foldline.history import Usage
from foldline.settings import Settings

log = logging.getLogger("foldline")

# One pause before each retry. All attempts share one deadline.
PAUSES = (0.25, 1.0)
TRANSIENT = frozenset({408, 429, 500, 502, 503, 504, 529})
LOOPBACK = ("localhost", "127.0.0.1", "::1")
# A model can say nothing of use in less, and would hold up the turn all the same.
FEWEST_TOKENS = 100


class NoSummary(Exception):
    """Its message says why, and quotes nothing that the endpoint sent."""


class Summariser:
    """It has an endpoint and a key of its own, and never sees the agent's."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        base = httpx.URL(settings.summary_upstream or "")
        self._url = base.copy_with(path=f"{base.path.rstrip('/')}/chat/completions")
        key = settings.summary_key.get_secret_value().strip() if settings.summary_key else ""
        self._headers = {"authorization": f"Bearer {key}"} if key else {}

    async def improve(self, context: Context, report: Report) -> Context:
        """The context under a model's digest; or as it is, if that fails or is no smaller."""
        bare = await asyncio.to_thread(context.summarised, ".")
        tokens = context.counted - bare.counted if bare else 0
        if tokens < FEWEST_TOKENS:
            return context
        try:
            smaller = await self._summarised(context, tokens, report)
        except NoSummary as error:
            report.events["summary_failures"] += 1
            log.warning("%s: the mechanical digest stands: %s", report.session, error)
            return context
        report.events["summaries"] += 1
        return smaller

    async def _summarised(self, context: Context, tokens: int, report: Report) -> Context:
        run, settings = context.folded_run(), self._settings
        messages = await asyncio.to_thread(messages_for, run, tokens, settings.summary_window)
        try:
            async with asyncio.timeout(settings.summary_timeout):
                response = await self._ask({"model": settings.summary_model, "messages": messages})
        except TimeoutError:
            raise NoSummary(f"no summary came in {settings.summary_timeout:g} s") from None
        except httpx.HTTPError as error:
            raise NoSummary(f"the summary request failed ({type(error).__name__})") from None
        with suppress(*MISSHAPEN):
            usage = response.json()["usage"]
            billed = Usage(int(usage["prompt_tokens"]), output=int(usage["completion_tokens"]))
            report.own_calls.append((str(settings.summary_model), billed))
        text = _text_of(response)
        smaller = await asyncio.to_thread(lambda: context.summarised(completed(text, run, tokens)))
        if smaller is None:
            raise NoSummary("the summary is no smaller")
        return smaller

    async def _ask(self, body: object) -> httpx.Response:
        """No redirect is followed, so the key goes to one host."""
        url = self._url
        async with httpx.AsyncClient(
            timeout=None, verify=url.scheme == "https", trust_env=url.host not in LOOPBACK
        ) as client:
            for pause in PAUSES:
                with suppress(httpx.NetworkError, httpx.RemoteProtocolError):
                    response = await client.post(url, json=body, headers=self._headers)
                    if response.status_code not in TRANSIENT:
                        return response
                await asyncio.sleep(pause)
            return await client.post(url, json=body, headers=self._headers)


def _text_of(response: httpx.Response) -> str:
    if not response.is_success:
        raise NoSummary(f"the summary model's endpoint answered {response.status_code}")
    try:
        choice = response.json()["choices"][0]
        text: str = choice["message"]["content"].strip()
    except MISSHAPEN:
        raise NoSummary("the summary model's reply holds no text") from None
    if not text or choice.get("finish_reason") == "length":
        raise NoSummary("the summary is empty or cut short")
    return text

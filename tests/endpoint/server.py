"""The endpoint: it checks a request, meters it, and takes the script's next step."""

import itertools
import math
import threading
from collections import deque
from dataclasses import replace

from .chat import Chat
from .messages import Messages
from .request import MEDIA_TOKENS, Invalid, prefixes, require
from .responses import Responses
from .script import Raw, Reply, say
from .wire import Listener

PART_TOKENS = 3  # what a chat template puts around each part
LOOKBACK = 20  # blocks before a cache_control mark in which Anthropic looks for a cached prefix


class Endpoint:
    def __init__(self, window=None, *, chars_per_token=4, truncates=False):
        self.window = window
        self.chars_per_token = chars_per_token
        self.truncates = truncates
        self.otherwise = say("ok")
        self.requests = []
        self.others = []
        self._steps = deque()
        self._routes = {}
        self._cache = set()
        self._serials = itertools.count(1)
        self._lock = threading.Lock()
        self._dialects = Chat(), Responses(), Messages()
        self._listener = Listener(self._answer)
        self.origin = f"http://127.0.0.1:{self._listener.server_address[1]}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stop listening, and raise what a scripted function raised, if one did."""
        self._listener.close()

    def script(self, *steps):
        self._steps.extend(steps)

    def route(self, path, answer):
        """Serve JSON, a `refuse(...)`, or what a function of the request returns, at `path`."""
        self._routes[path] = answer

    def forget(self):
        """Drop the requests so far, and what is left of the script."""
        self.requests.clear()
        self._steps.clear()

    def clear_cache(self):
        self._cache.clear()

    @property
    def accepted(self):
        return [each for each in self.requests if not each.error and not each.overflow]

    @property
    def invalid(self):
        return [each for each in self.requests if each.error]

    @property
    def overflows(self):
        return [each for each in self.requests if each.overflow]

    def _answer(self, request):
        """What to send (a `Raw`, or a list of events), and the reply whose faults apply to it."""
        if request.method == "POST" and request.path not in self._routes:
            for dialect in self._dialects:
                if request.path.endswith(dialect.path):
                    self.requests.append(request)
                    return self._complete(dialect, request)
                if request.path.endswith(
                    (f"{dialect.path}/count_tokens", f"{dialect.path}/input_tokens")
                ):
                    self.others.append(request)
                    refusal = self._read(dialect, request)
                    return refusal or Raw(200, {"input_tokens": request.tokens}), Reply()
        self.others.append(request)
        answer = self._routes.get(request.path, Raw(404, {"error": {"message": "No such route."}}))
        answer = answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Raw) else Raw(200, answer), Reply()

    def _read(self, dialect, request):
        """Fill in the neutral view, or return the refusal that the request has earned."""
        request.dialect = dialect.name
        try:
            require(isinstance(request.json, dict), "The body is not a JSON object.")
            require("model" in request.json, "You must provide a model parameter.")
            request.parts = list(dialect.read(request))
            require(len(set(request.tools)) == len(request.tools), "Tool names must be unique.")
            request.tokens = sum(map(self._tokens, request.parts))
        except Invalid as broken:
            request.error = str(broken)
        except (KeyError, TypeError, AttributeError) as broken:
            request.error = f"A field is missing or has the wrong type: {broken!r}"
        return request.error and dialect.invalid(request.error)

    def _complete(self, dialect, request):
        if refusal := self._read(dialect, request):
            return refusal, Reply()
        if self.window and request.tokens > self.window and not self.truncates:
            request.overflow = True
            return dialect.overflow(request, self.window), Reply()
        with self._lock:
            step = self._steps.popleft() if self._steps else self.otherwise
            serial = next(self._serials)
        reply = request.reply = step(request) if callable(step) else step
        if isinstance(reply, Raw):
            return reply, Reply()
        self._use_cache(request)
        reply = request.reply = self._filled_in(reply, request, f"{dialect.call_prefix}{serial}")
        written = reply.text + (reply.thinking or "") + "".join(c.text for c in reply.calls)
        body = dialect.body(request, reply, serial, 1 + len(written) // 4)
        answer = list(dialect.events(request, body)) if request.stream else body
        if reply.edit:
            answer = reply.edit(answer) or answer
        return answer if request.stream else Raw(200, answer), reply

    def _filled_in(self, reply, request, id_prefix):
        calls = [replace(c, id=c.id or f"{id_prefix}_{n}") for n, c in enumerate(reply.calls)]
        tokens = reply.prompt_tokens
        if tokens is None:
            tokens = min(request.tokens, self.window or request.tokens)
        request.cached = min(request.cached, tokens)
        return replace(reply, calls=calls, prompt_tokens=tokens)

    def _tokens(self, part):
        characters = len(part.name) + len(part.text)
        return (
            PART_TOKENS + math.ceil(characters / self.chars_per_token) + part.media * MEDIA_TOKENS
        )

    def _use_cache(self, request):
        keys = [(request.json["model"], prefix) for prefix in prefixes(request.parts)]
        sizes = [0, *itertools.accumulate(map(self._tokens, request.parts))]
        read = write = range(len(keys))
        if request.dialect == "messages":
            write = [end for end, part in enumerate(request.parts, 1) if part.marked]
            read = [end for mark in write for end in range(max(0, mark - LOOKBACK), mark + 1)]
        with self._lock:
            request.cached = max(
                (sizes[end] for end in read if keys[end] in self._cache), default=0
            )
            self._cache.update(keys[end] for end in write)
        if request.dialect == "messages" and write:
            request.written = sizes[write[-1]] - request.cached

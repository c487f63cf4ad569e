"""Who gets in, and the headers that every answer leaves with."""

import hmac
from collections.abc import Awaitable, Callable
from pathlib import Path

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from foldline.history import to_bytes
from foldline.server.inspector.html import HOME, page

COOKIE_SECONDS = 7 * 86_400
STATIC = {"style.css": "text/css", "icon.svg": "image/svg+xml"}
HEADERS = {
    "content-security-policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "cache-control": "no-store",
    "referrer-policy": "no-referrer",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
}


class Door:
    def __init__(self, token: str | None, inside: Callable[[Request], Awaitable[Response]]) -> None:
        self._token, self._inside = token, inside
        # Browsers give a cookie to every port of its host: so it is not the token itself, and
        # foldlines with different tokens use different names.
        signed = hmac.new(to_bytes(token or ""), b"foldline inspector", "sha256").hexdigest()
        self._cookie, self._pass = f"foldline_{signed[:8]}", signed[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self._answer(Request(scope))
        response.headers.update(HEADERS)
        await response(scope, receive, send)

    async def _answer(self, request: Request) -> Response:
        if request.method not in ("GET", "HEAD"):
            return Response(status_code=405, headers={"allow": "GET, HEAD"})
        if (name := request.scope["path"].removeprefix(HOME)) in STATIC:
            content = (Path(__file__).parent / "static" / name).read_bytes()
            return Response(content, media_type=STATIC[name])
        if self._token is None:
            return await page("locked", 403)
        if (offered := request.query_params.get("token")) is not None:
            if _same(offered.strip(), self._token):
                return self._sign_in(request)
        elif self._admits(request, self._token):
            return await self._inside(request)
        response = await page("sign_in", 401, refused=offered is not None)
        response.headers["www-authenticate"] = "Bearer"
        return response

    def _admits(self, request: Request, token: str) -> bool:
        bearer = request.headers.get("authorization", "").partition(" ")[2]
        return _same(bearer, token) or _same(request.cookies.get(self._cookie, ""), self._pass)

    def _sign_in(self, request: Request) -> Response:
        response = RedirectResponse(HOME, 303)
        secure = "https" in (request.scope["scheme"], request.headers.get("x-forwarded-proto"))
        # Its path keeps it off every route that is forwarded to the endpoint.
        response.set_cookie(
            self._cookie, self._pass, COOKIE_SECONDS, path=HOME, secure=secure, httponly=True
        )
        return response


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(to_bytes(offered), to_bytes(expected))

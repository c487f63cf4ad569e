"""The floor: a relay on foldline's stack that reads nothing. Its arguments: URL --port PORT."""

import sys

import httpx
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import StreamingResponse
from httpx_aiohttp import AiohttpTransport

upstream, _, port = sys.argv[1:]
app = FastAPI()
transport = AiohttpTransport(verify=False, limits=httpx.Limits(max_connections=None))


async def relay(request: Request) -> StreamingResponse:
    url = upstream.removesuffix("/v1") + request.url.path
    headers = [header for header in request.headers.raw if header[0] != b"host"]
    outgoing = httpx.Request("POST", url, headers=headers, content=await request.body())
    response = await transport.handle_async_request(outgoing)
    kind = response.headers["content-type"]
    return StreamingResponse(response.aiter_raw(), response.status_code, media_type=kind)


app.add_route("/{path:path}", relay, ["POST"])
uvicorn.run(app, port=int(port), log_level="error", backlog=4096)

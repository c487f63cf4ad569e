import asyncio
import json
from contextlib import suppress

import httpx
import pytest

from foldline.server.discovery import ask_window

PLACES = ["/api/ps", "/props?model=m", "/v1/models", "/v1/models/m", "/model_group/info"]


async def ask(answers, model="m", base="/v1"):
    """Ask a loopback endpoint that answers nothing until every probe has arrived."""
    everyone = asyncio.Barrier(len(PLACES))

    async def serve(reader, writer):
        target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
        await everyone.wait()
        status = 200 if target in answers else 404
        writer.write(f"HTTP/1.0 {status} X\r\n\r\n{json.dumps(answers.get(target))}".encode())
        writer.close()

    async def get(url):
        assert url.startswith(f"{origin}/")
        with suppress(httpx.HTTPStatusError):
            return (await client.get(url)).raise_for_status().json()
        return None

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    origin = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    async with server, httpx.AsyncClient(trust_env=False, verify=False) as client:
        return await ask_window(get, origin + base, model)


def listing(*rows):
    return {"object": "list", "data": list(rows)}


@pytest.mark.parametrize("base", ["/v1", "/v1/", ""])
async def test_vllm_gives_the_window_of_the_model_asked_for(base):
    models = listing({"id": "other", "max_model_len": 4096}, {"id": "m", "max_model_len": 24000})
    assert await ask({"/v1/models": models}, base=base) == (24000, "/models max_model_len")


async def test_llama_cpp_gives_the_size_it_was_started_with():
    models = listing({"id": "m", "meta": {"n_ctx_train": 131072}})
    props = {"default_generation_settings": {"n_ctx": 2048}}
    assert await ask({"/v1/models": models, "/props?model=m": props}) == (2048, "llama.cpp")
    assert await ask({"/v1/models": models}) is None


@pytest.mark.parametrize(
    ("model", "found"),
    [("qwen", (4096, "ollama")), ("Qwen:8B", (16384, "ollama")), ("qwen:32b", None)],
)
async def test_ollama_gives_the_size_of_a_loaded_model(model, found):
    loaded = [
        {"name": "qwen:8b", "context_length": 16384},
        {"name": "qwen:latest", "context_length": 4096},
    ]
    assert await ask({"/api/ps": {"models": loaded}}, model) == found


async def test_litellm_is_found_under_a_path_of_its_own():
    groups = listing({"model_group": "m", "max_input_tokens": 90000.0})
    assert await ask({"/llm/model_group/info": groups}, base="/llm/v1") == (90000, "litellm")


@pytest.mark.parametrize("model", ["maker/m", "maker/m:nitro"])
async def test_openrouter_gives_the_smaller_of_its_two_sizes(model):
    row = {"id": "maker/m", "context_length": 200000, "top_provider": {"context_length": 96000}}
    found = await ask({"/api/v1/models": listing(row)}, model, base="/api/v1")
    assert found == (96000, "/models top_provider.context_length")


async def test_anthropic_resolves_an_alias_that_its_list_lacks():
    entry = {"id": "m-20260101", "max_input_tokens": 500000}
    answers = {"/v1/models": listing(entry), "/v1/models/m": entry}
    assert await ask(answers) == (500000, "/models max_input_tokens")


async def test_a_name_stays_a_name_and_the_base_keeps_its_query():
    answers = {"/v1/models/..%2F%40a%3Fb%23%3F?version=1": {"max_model_len": 9000}}
    found = await ask(answers, "../@a?b#\ud83d", base="/v1?version=1")
    assert found == (9000, "/models max_model_len")


@pytest.mark.parametrize("junk", [None, True, 0, -1, 2**63, float("nan"), "8192", [8192], {}])
async def test_junk_gives_no_window(junk):
    row = dict.fromkeys(["id", "name", "model_group"], "m")
    row |= dict.fromkeys(["context_length", "max_input_tokens", "meta"], junk)
    for answer in (
        junk,
        {"data": junk, "models": junk, "default_generation_settings": junk},
        {
            "data": [junk, row],
            "models": [junk, row],
            "default_generation_settings": {"n_ctx": junk},
        },
    ):
        assert await ask(dict.fromkeys(PLACES, answer)) is None

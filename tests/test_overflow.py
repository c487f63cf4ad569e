import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.dialects.overflow import Overflow, read_overflow

WINDOW = Overflow(9000)
PROMPT = Overflow(9000, 9500)
ALL = Overflow(9000, 8500, 700)

OVERFLOWS = {
    "The maximum context length is 9000 tokens. However, your messages resulted in 9500 tokens "
    "(9400 in the messages, 100 in the functions).": PROMPT,
    "Maximum context length is 9000 tokens, however you requested 9200 tokens "
    "(8500 in your prompt; 700 for the completion).": ALL,
    "The maximum context length is 9000 tokens. However, you requested 9200 tokens "
    "(8400 in the messages, 100 in the functions, and 700 in the completion).": Overflow(
        9000, None, 700
    ),
    "The maximum context length is 9000 tokens. However, you requested about 9900 tokens "
    "(9200 of text input, 700 in the output).": Overflow(9000, None, 700),
    "The maximum context length is 9000 tokens. However, you requested 700 output tokens and "
    "your prompt contains at least 8301 input tokens.": Overflow(9000, None, 700),
    "'max_tokens' is too large: 700. The maximum context length is 9000 tokens and your request "
    "has 8500 input tokens (700 > 9000 - 8500).": ALL,
    "You passed 8500 input tokens and requested 700 output tokens. However, the model's context "
    "length is only 9000 tokens, resulting in a maximum input length of 8300 tokens.": ALL,
    "The maximum context length is 9000 tokens. However, your prompt contains 99000 characters "
    "(more than the upper bound for 8300 input tokens).": WINDOW,
    "prompt is too long: 9500 tokens > 9000 maximum": PROMPT,
    "input length and `max_tokens` exceed context limit: 8500 + 700 > 9000": ALL,
    "`inputs` tokens + `max_new_tokens` must be <= 9000. Given: 8500 `inputs` tokens and 700 "
    "`max_new_tokens`": ALL,
    "`inputs` must have less than 9000 tokens. Given: 9500": PROMPT,
    "Input token count (9500) exceeds the maximum number of tokens allowed (9000).": PROMPT,
    "The input (9,500 tokens) is longer than the model's context length (9,000 tokens).": PROMPT,
    "The decoder prompt (length 9500) is longer than the maximum model length of 9000.": PROMPT,
    "Input length 9500 exceeds maximum allowed token size 9000": PROMPT,
    "Your prompt of 9500 tokens does not fit in the 9000-token context window": PROMPT,
    "request (9500 tokens) exceeds the available context size (9000 tokens)": PROMPT,
    "Too many input tokens. Max input tokens: 9000, request input token count: 9500": PROMPT,
    "Messages have 9500 tokens, which exceeds the max limit of 9000 tokens.": PROMPT,
    "The input token count is 9500 but model only supports up to 9000.": PROMPT,
    "Prompt length 9500 exceeds the maximum allowed input length of 9000 tokens": PROMPT,
    "The input token count (8500) plus the requested output count (700) exceeds the model's "
    "maximum context length (9000)": ALL,
    "Current length is 9500 while limit is 9000": PROMPT,
    "prompt token count of 9500 exceeds the limit of 9000": PROMPT,
    "Requested tokens (9500) exceed context window of 9000": WINDOW,
    "Request exceeded model token limit: 9000 (requested: 9500)": WINDOW,
    "Range of input length should be [1, 9000]": WINDOW,
    "Request body too large for this model. Max size: 9000 tokens.": WINDOW,
    "The number of tokens to keep is greater than the context length "
    "(n_keep: 9500 >= n_ctx: 9000)": WINDOW,
    "prompt too long; exceeded max context length by 500 tokens": Overflow(),
    "context window exceeds limit (4711)": Overflow(),
    "max_tokens must be at least 1, got -500.": Overflow(),
    "ContextWindowExceededError": Overflow(),
    "Input is too long for this model.": Overflow(),
}

LOOK_ALIKES = [
    "Request too large on tokens per minute (TPM): Limit 9000, Requested 9500",
    "Input tokens exceed your rate limit of 9000. Reduce the length of the prompt.",
    "Too many tokens, please wait before trying again.",
    "max_tokens is too large: 9500. This model supports at most 9000 completion tokens.",
    "max_tokens (9500) exceeds the maximum number of tokens allowed (9000)",
    "max_tokens=9500 cannot be greater than max_model_len=9000. Request fewer output tokens.",
    "max_tokens: 9500 > 9000, which is the maximum allowed number of output tokens",
    "max_tokens must be at least 1, got -1.",
    "max_tokens must be at least 1, got 0.",
    "Invalid 'input[3].call_id': string too long. Expected a maximum length of 64.",
    "Invalid 'tools': array too long. Expected an array with maximum length 100.",
    "messages.2.content.0.image: image exceeds 5 MB maximum: 6000000 bytes > 5242880 bytes",
    "Too much media: 0 document pages + 120 images > 100 maximum",
    "Request exceeds the maximum size",
    "Daily token limit exceeded",
    "The number of images in the input exceeds the limit of 50",
    "context deadline exceeded",
    "<html><h1>413 Request Entity Too Large</h1></html>",
]

SHAPES = [
    lambda message: {"error": {"message": message, "type": "invalid_request_error"}},
    lambda message: [{"error": {"code": 400, "message": message}}],
    lambda message: {"error": message},
    lambda message: {"detail": [{"msg": message}]},
    lambda message: {"type": "response.failed", "response": {"error": {"message": message}}},
    lambda message: {"error": {"metadata": {"raw": escaped({"error": {"message": message}})}}},
]


def escaped(value):
    return json.dumps(value).replace(">", r"\u003e").replace("<", r"\u003c")


def readings(message):
    bodies = [message, *(escaped(shape(message)) for shape in SHAPES)]
    return {read_overflow(status, body.encode()) for body in bodies for status in (200, 400, 500)}


@pytest.mark.parametrize("message", OVERFLOWS)
def test_an_overflow_gives_its_exact_numbers_in_any_shape(message):
    assert readings(message) == {OVERFLOWS[message]}


@pytest.mark.parametrize("message", LOOK_ALIKES)
def test_another_limit_is_no_overflow_in_any_shape(message):
    assert readings(message) == {None}


def test_the_code_and_the_fields_beside_a_message_are_read():
    error = {"type": "exceed_context_size_error", "n_prompt_tokens": 9500, "n_ctx": 9000}
    assert read_overflow(400, json.dumps({"error": error}).encode()) == PROMPT
    assert read_overflow(400, b'{"error": {"code": "context_length_exceeded"}}') == Overflow()


def test_an_empty_refusal_is_an_overflow_only_if_its_status_says_too_large():
    assert read_overflow(413, b"") == Overflow()
    assert read_overflow(400, b"") is None


def test_a_rate_limit_is_no_overflow_whatever_it_says():
    assert read_overflow(429, b"prompt is too long") is None


@pytest.mark.parametrize(
    "body",
    [
        {"choices": [{"delta": {"content": "prompt is too long"}}]},
        {"response": {"instructions": "prompt is too long", "error": {"code": "server_error"}}},
        {"detail": [{"msg": "Field required", "input": {"message": "prompt is too long"}}]},
    ],
)
def test_words_from_the_conversation_are_not_the_endpoint_s(body):
    assert read_overflow(200, json.dumps(body).encode()) is None


@pytest.mark.parametrize("unit", [b"", b"[", b"9", b"\\", b"\xff", b"exceeds ", b"prompt tokens "])
def test_a_megabyte_of_noise_is_no_overflow(unit):
    assert read_overflow(400, unit * 1_000_000) is None


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*" ".join(OVERFLOWS).split(), "0", "9" * 5000, "²", "٣"])))
def test_any_jumble_of_these_words_gives_positive_numbers_or_none(words):
    found = read_overflow(400, " ".join(["prompt is too long", *words]).encode()) or Overflow()
    numbers = (found.window, found.prompt_tokens, found.reply_tokens)
    assert all(number is None or 0 < number < 10**9 for number in numbers)

import base64
from random import Random

import pytest

from foldline.history import count_tokens
from foldline.history.tokens import EXACT_CHARS, load_vocabulary

random = Random(1)
LONG_TEXTS = {
    "a log": "".join(f"09:{n:04} worker {random.randrange(99)} is ready\n" for n in range(3000)),
    "base64": base64.b64encode(random.randbytes(40_000)).decode(),
    "Japanese": "潮汐は月と太陽の引力によって起こる。" * 2000,
    "a padded table": "".join(f"{random.randbytes(16).hex():<255}\n" for _ in range(512)),
    "prose, then numbers": "The tide comes in. " * 2000 + str(random.sample(range(10**6), 4000)),
}


def exactly(text):
    return len(load_vocabulary().encode_ordinary(text))


@pytest.mark.parametrize("kind", LONG_TEXTS)
def test_a_short_text_is_counted_exactly(kind):
    text = LONG_TEXTS[kind][:EXACT_CHARS]
    assert count_tokens(text) == exactly(text)


@pytest.mark.parametrize("kind", LONG_TEXTS)
def test_a_long_text_is_counted_to_within_a_tenth(kind):
    assert count_tokens(LONG_TEXTS[kind]) == pytest.approx(exactly(LONG_TEXTS[kind]), rel=0.1)


def test_special_tokens_and_megabytes_of_spaces_are_mere_text():
    assert count_tokens("<|endoftext|>") > 1
    assert 0 < count_tokens(" " * 20_000_000) < 1_000_000

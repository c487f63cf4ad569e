"""Telling what a file holds, by its content."""

from pathlib import Path

from foldline.replay import bodies, claude_code, codex
from foldline.replay.files import BadFile, records_in
from foldline.replay.recording import Recording

# Logs may open with lines that say little, so the first record that any of these knows decides.
READERS = (
    (claude_code.is_entry, claude_code.read_claude_code),
    (codex.is_line, codex.read_codex),
    (bodies.body_in, bodies.read_bodies),
    (lambda value: "role" in value, bodies.read_messages),
)


def read_recording(path: Path) -> Recording:
    records = records_in(path)
    if not records:
        raise BadFile("it is empty")
    readers = (read for record in records for knows, read in READERS if knows(record.value))
    if (read := next(readers, None)) is None:
        raise BadFile(
            f"{records[0].place}: not a request with 'messages' or 'input', a message with a "
            "'role', or a Claude Code or Codex log that holds a conversation"
        )
    recording = read(records)
    if not recording.exchanges:
        raise BadFile("it holds no request to a model")
    return recording

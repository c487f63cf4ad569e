"""Coverage-guided fuzzing of the parsers that foldline wrote itself.

uv run --with atheris python -m fuzz [TARGET ...] [--seconds 300]
"""

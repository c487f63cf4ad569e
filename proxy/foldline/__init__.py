"""A proxy that keeps an LLM agent inside its context window and loses nothing."""

"""Recorded runs, taken through the same turn as the server's, with no network and no store."""

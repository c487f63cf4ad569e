"""The HTTP side: the app, the way to the endpoint, and what operators watch."""

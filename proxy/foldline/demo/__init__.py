"""A long task, an agent and a scripted model, to show foldline at work with no key and no network.

The agent and the model know nothing of each other or of foldline's insides: all goes over HTTP.
"""

"""What each thing that can happen in a turn means, for the metrics and the inspector."""

from foldline.compact import Cause

CAUSES = {
    Cause.REQUESTED: "The agent asked for a fold.",
    Cause.PRESSURE: "The prompt was close to filling the window.",
    Cause.OVERFLOW: "The endpoint had refused the prompt as too large.",
    Cause.REPETITION: "The model kept getting the same result.",
    Cause.STALL: "Several turns had brought no new result.",
    Cause.COLD_CACHE: "The prompt cache had expired, so a fold cost nothing.",
    Cause.SAVING: "The expected saving was more than the price of rewriting the prompt cache.",
}
EVENTS = {
    "receipts": "Results that gave way to a receipt, since an identical one is in sight.",
    "pointers": "Results in which lines that are already in sight became a pointer.",
    "bounded": "Long results that were shown as head, tail and reference.",
    "recalls": "Recalls that foldline answered.",
    "recall_misses": "Recalls with bad arguments, or for a reference that does not exist.",
    "gave_up": "Turns ended because the model would not stop calling foldline's tools.",
    "overflows": "Requests that were too large for the endpoint.",
    "overflows_recovered": "Overflows whose turn still got its reply.",
    "truncations": "Prompts that the endpoint cut in silence.",
    "budget_errors": "Turns that did not fit, with all folded that could be.",
    "concessions": "Requests sent again without something that the endpoint had refused.",
    "searches_held": "Repeated searches that were kept from the agent.",
    "searches_passed": "Repeated searches let through, since the model insisted.",
    "repetition_hints": "Hints to a model that kept making the same call.",
    "runs_stopped": "Runs stopped for repeating a call.",
    "paths_refused": "Calls refused for a path outside the allowed folders.",
    "board_writes": "Changes to task boards.",
    "summaries": "Summaries that a model wrote for a checkpoint.",
    "summary_failures": "Summaries that failed, so that the digest stood.",
}

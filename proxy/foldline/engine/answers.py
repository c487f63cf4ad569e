"""What the model is told in place of a tool's result."""

from foldline.compact import Context
from foldline.engine.report import Report
from foldline.history import Call, Item, Originals
from foldline.session.archive import Archive
from foldline.session.plan import Answer
from foldline.tools.pages import look_up
from foldline.tools.recall import BadArguments, Lookup, lookup_of

REPEATED = (
    "[foldline: this search was made before, so it was not run again. Its result {where}. "
    "For anything new, change the query.]"
)
# The note and the page's heading take the rest, so the answer is not cut again on entry.
PAGE_SHARE = 0.9


async def recalled(
    call: Call, context: Context, room: int, archive: Archive | None, report: Report
) -> Answer:
    report.events["recalls"] += 1
    try:
        lookup = lookup_of(call, room)
    except BadArguments as error:
        report.events["recall_misses"] += 1
        return Answer(f"[foldline: {error}]", failed=True)
    if not lookup.ref or Originals(context.history).find(lookup.ref):
        return Answer(lookup=lookup)
    page = look_up(lookup, (), await archive.find(report.tenant, lookup.ref) if archive else None)
    report.events["recall_misses"] += not page.found
    return Answer(page.text, failed=not page.found)


def earlier_result(result: Item, context: Context, room: int) -> Answer:
    """Even a pointer gives the reference, since a later fold may take what it points to."""
    if result in context.items:
        return Answer(REPEATED.format(where=f"stands above, and is {result.ref}"))
    return Answer(REPEATED.format(where="follows"), Lookup(int(room * PAGE_SHARE), result.ref))


def refused(reason: str) -> Answer:
    note = f"[foldline: the path guard refused this call, and it was not run: {reason}.]"
    return Answer(note, failed=True)

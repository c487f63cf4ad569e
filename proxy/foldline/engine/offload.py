"""Heavy work leaves the event loop. Light work stays, since the trip costs more than it."""

import asyncio
from collections.abc import Callable


async def offload[T](work: Callable[[], T], *, heavy: bool) -> T:
    return await asyncio.to_thread(work) if heavy else work()

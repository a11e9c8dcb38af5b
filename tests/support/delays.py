"""Random delays around each thread's work and each write, in every daemon of `make test-delays`.

That target's own environment runs this file as each interpreter starts.
"""

import sys


def inject():
    import asyncio
    import random

    import aiosqlite

    def delayed(work):
        async def pause():
            await asyncio.sleep(random.choice((0, 0, 0.01, 0.1)) * random.random())

        async def run(*arguments, **options):
            await pause()
            try:
                return await work(*arguments, **options)
            finally:
                await pause()

        return run

    asyncio.to_thread = delayed(asyncio.to_thread)
    aiosqlite.Connection._execute = delayed(aiosqlite.Connection._execute)


if {"turntree.core.daemon", "support.traps"} & set(sys.orig_argv):
    inject()

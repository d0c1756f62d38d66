"""The slow and flaky HTTP service that bots.py calls. `GET /7` gives the square of 7, if all goes well."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import AsyncIterator

# What happens to the first calls for a number, by its last digit. Later calls succeed.
TROUBLE = {3: ["busy", "busy"], 5: ["hang"], 7: ["busy"] * 9, 9: ["busy", "busy", "busy", "hang"]}


class Service:
    def __init__(self) -> None:
        self.calls: defaultdict[int, list[float]] = defaultdict(list)
        self.callers: set[asyncio.StreamReader] = set()
        self.most_at_once = 0

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
            number = int((await reader.readuntil(b"\r\n\r\n")).split()[1][1:])
            trouble = TROUBLE.get(number % 10, [])[len(self.calls[number]) :][:1]
            self.calls[number].append(time.monotonic())
            self.callers.add(reader)
            self.most_at_once = max(self.most_at_once, len(self.callers))
            try:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(None if trouble == ["hang"] else 0.1):
                        await reader.read()  # ends when the caller hangs up
                        return
            finally:
                self.callers.remove(reader)
            status, body = ("503 Busy", "") if trouble else ("200 OK", number**2)
            writer.write(f"HTTP/1.1 {status}\r\nConnection: close\r\n\r\n{body}".encode())

    @contextlib.asynccontextmanager
    async def listen(self) -> AsyncIterator[str]:
        """Serves on a free port of loopback, and gives the address."""
        async with await asyncio.start_server(self.answer, "127.0.0.1", 0) as server:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"

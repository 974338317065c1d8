"""A stock pyfluss client. It takes the writing commands of FlussDriver.java, and answers alike."""

import asyncio
import random
import sys
import time

import fluss

LONGEST_RUN_SECONDS = 1800
ROWS_AT_ONCE = 20


class Writer:
    """Writes the rows 0, 1, 2 and so on to each of some tables, over one connection."""

    def __init__(self) -> None:
        self.rows = 0
        self.acknowledged = 0
        self.failures: list[str] = []
        self.stopping = False
        self.waiting: set[asyncio.Task[None]] = set()

    async def run(self, bootstrap: str, options: dict[str, str]) -> None:
        settings = {key: value for key, value in options.items() if key.startswith("writer.")}
        config = fluss.Config({"bootstrap.servers": bootstrap, **settings})
        connection = await fluss.FlussConnection.create(config)
        sends = []
        for name in options["tables"].split(","):
            table = await connection.get_table(fluss.TablePath("fluss", name))
            if table.has_primary_key():
                sends.append(table.new_upsert().create_writer().upsert)
            else:
                sends.append(table.new_append().create_writer().append)

        payload = random.Random(1).randbytes(int(options.get("bytes", "1000")))
        pause = ROWS_AT_ONCE / float(options["rate"])
        deadline = time.monotonic() + LONGEST_RUN_SECONDS

        def send_some(first: int) -> list[fluss.WriteResultHandle]:
            ids = range(first, first + ROWS_AT_ONCE)
            return [send({"id": row, "payload": payload}) for row in ids for send in sends]

        while not self.stopping and time.monotonic() < deadline:
            # Off the event loop, which takes the acknowledgements.
            handles = await asyncio.to_thread(send_some, self.rows)
            self.rows += ROWS_AT_ONCE
            task = asyncio.create_task(self.count(handles))
            self.waiting.add(task)
            task.add_done_callback(self.waiting.discard)
            await asyncio.sleep(pause)
        await asyncio.gather(*self.waiting)

    async def count(self, handles: list[fluss.WriteResultHandle]) -> None:
        for handle in handles:
            try:
                await handle.wait()
                self.acknowledged += 1
            except fluss.FlussError as error:
                self.failures.append(str(error))

    def progress(self) -> str:
        why = self.failures[0].replace("\n", " ") if self.failures else ""
        return f"{self.rows} {self.acknowledged} {len(self.failures)} {why}"


async def main(bootstrap: str) -> None:
    writers: dict[str, tuple[Writer, asyncio.Task[None]]] = {}
    while line := await asyncio.to_thread(sys.stdin.readline):
        command, *words = line.rstrip("\n").split("\t")
        options = dict(word.split("=", 1) for word in words)
        if command == "write":
            writer = Writer()
            writers[options["name"]] = (writer, asyncio.create_task(writer.run(bootstrap, options)))
            print("ok", flush=True)
            continue
        writer, task = writers[options["name"]]
        writer.stopping |= command == "stop"
        if writer.stopping or task.done():
            await task
        print(writer.progress(), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))

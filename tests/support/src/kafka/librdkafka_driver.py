"""A stock librdkafka producer. It takes the writing commands of KafkaDriver.java."""

import struct
import sys
import threading
import time

from confluent_kafka import KafkaError, Message, Producer

LONGEST_RUN_SECONDS = 1800


class Writer(threading.Thread):
    """Writes the rows 0, 1, 2 and so on to one topic."""

    def __init__(self, bootstrap: str, options: dict[str, str]) -> None:
        super().__init__(daemon=True)
        settings = {key: value for key, value in options.items() if "." in key}
        self.producer = Producer({"bootstrap.servers": bootstrap, **settings})
        self.topic = options["topic"]
        self.pause = 1 / float(options["rate"])
        self.padding = bytes(int(options.get("bytes", "1000")))
        self.rows = 0
        self.acknowledged = 0
        self.failures: list[str] = []
        self.stopping = False

    def run(self) -> None:
        deadline = time.monotonic() + LONGEST_RUN_SECONDS
        while not self.stopping and time.monotonic() < deadline:
            value = struct.pack(">iq", 0, self.rows) + self.padding
            self.producer.produce(self.topic, value, on_delivery=self.count)
            self.rows += 1
            self.producer.poll(0)
            time.sleep(self.pause)
        self.producer.flush()

    def count(self, error: KafkaError | None, _message: Message) -> None:
        if error is None:
            self.acknowledged += 1
        else:
            self.failures.append(str(error))

    def progress(self) -> str:
        why = self.failures[0] if self.failures else ""
        return f"{self.rows} {self.acknowledged} {len(self.failures)} {why}"


def main(bootstrap: str) -> None:
    writers: dict[str, Writer] = {}
    for line in sys.stdin:
        command, *words = line.rstrip("\n").split("\t")
        options = dict(word.split("=", 1) for word in words)
        if command == "write":
            writers[options["name"]] = Writer(bootstrap, options)
            writers[options["name"]].start()
            print("ok", flush=True)
            continue
        writer = writers[options["name"]]
        if command == "stop":
            writer.stopping = True
            writer.join()
        print(writer.progress(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

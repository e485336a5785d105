"""What the scripts beside this file share: the queries, the programs, and their rows."""

import json
import os
import re
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent.parent
TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")
DECIMAL = re.compile(r"\d+\.\d+")
Cell = int | float | str
Rows = Counter[tuple[Cell, ...]]
BUFFERS = {
    "execution.buffer-timeout.enabled": "false",
    "taskmanager.memory.segment-size": "256kb",
    "taskmanager.memory.network.min": "256mb",
    "taskmanager.memory.network.max": "256mb",
}
MINI_BATCHES = {
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "1s",
    "table.exec.mini-batch.size": "50000",
}


def cells(value: Any) -> Iterator[Cell]:
    """The leaves of a JSON value, with times in milliseconds and fractions to four places."""
    if isinstance(value, (list, tuple, dict)):
        for part in value.values() if isinstance(value, dict) else value:
            yield from cells(part)
    elif isinstance(value, str) and TIME.fullmatch(value):
        yield round(datetime.fromisoformat(value).timestamp() * 1000)
    elif isinstance(value, float) or isinstance(value, str) and DECIMAL.fullmatch(value):
        yield round(float(value), 4)
    else:
        yield value


def read(path: Path) -> list[Any]:
    return [json.loads(line) for line in path.read_text().splitlines()]


def results(output: Path, marks: list[str]) -> Rows:
    rows = read(output)
    if "updates" in marks:
        rows = list({json.dumps(key): (key, value) for key, value in rows}.values())
    if "lists" in marks:
        rows = [(key, place, item) for key, items in rows for place, item in enumerate(items, 1)]
    if "totals" in marks:
        totals: Counter[int] = Counter()
        for window in rows:
            totals[window["key"]] += window["value"]
        rows = list(totals.items())
    return Counter(tuple(cells(row)) for row in rows)


def queries(name: str) -> tuple[str, dict[int, tuple[list[str], str]]]:
    """What a file of SQL starts with, and the marks and the text of each query."""
    setup, *parts = re.split(r"^-- q(\d+)(.*)$", (BENCH / "nexmark" / name).read_text(), flags=re.M)
    return setup, {int(number): (marks.split(), sql) for number, marks, sql in zip(*[iter(parts)] * 3)}


def setting(settings: dict[str, str]) -> str:
    return "".join(f"SET '{key}' = '{value}';\n" for key, value in settings.items())


def flink_queries() -> dict[int, tuple[list[str], str]]:
    """The marks of each query, and its text with the settings that they bring."""
    brought = {"key": MINI_BATCHES | BUFFERS, "buffers": BUFFERS}
    return {
        number: (marks, "".join(setting(brought.get(mark, {})) for mark in marks) + sql)
        for number, (marks, sql) in queries("flink.sql")[1].items()
    }


def prepare(events: int, folder: Path) -> str:
    """Writes the events into the folder, and gives the program that has the queries."""
    build = ["cargo", "build", "--release", "--bin", "nexmark", "--bin", "generate"]
    subprocess.run([*build, "--manifest-path", str(BENCH / "Cargo.toml")], check=True)
    programs = Path(os.environ.get("CARGO_TARGET_DIR", BENCH / "target")) / "release"
    subprocess.run([programs / "generate", "auctions", str(events), folder], check=True)
    return str(programs / "nexmark")


class Flink:
    """One JVM for all runs. It follows the protocol of Peer.java."""

    def __init__(self) -> None:
        subprocess.run(["mvn", "--batch-mode", "--quiet", "compile"], cwd=BENCH / "jvm", check=True, stdout=2)
        command = [str(BENCH / "jvm/run"), "flink", "sql", "exactly-once"]
        self.jvm = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def settle(self) -> None:
        """Waits until the JVM's compiler and the disk have done what the last run left them."""
        os.sync()
        ticks = None
        for _ in range(50):
            fields = Path(f"/proc/{self.jvm.pid}/stat").read_text().rsplit(")", 1)[1].split()
            before, ticks = ticks, int(fields[11]) + int(fields[12])
            if before is not None and ticks - before <= 1:
                return
            time.sleep(0.1)

    def start(self, sql: str, events: Path, scratch: Path) -> None:
        (scratch / "query.sql").write_text(sql)
        print(events, scratch, sep="\t", file=self.jvm.stdin, flush=True)

    def wait(self) -> float:
        """Gives the seconds from the first tuple to the last checkpoint, which commits the last rows."""
        reply = self.jvm.stdout and self.jvm.stdout.readline()
        if not reply:
            raise SystemExit("the JVM has ended")
        return float(reply)

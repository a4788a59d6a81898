"""OpenAI's batch files. The input has the prompts and the output the replies, in another order."""

import json
import time
from collections.abc import Iterator
from typing import IO, Any

from repairwatch.adapters.errors.faults import message_of
from repairwatch.adapters.json_values import Json, dig, table
from repairwatch.core.traffic import TrafficCall
from repairwatch.traffic.bodies import take_request, take_response
from repairwatch.traffic.dialects.times import read_time
from repairwatch.traffic.exchange import Exchange
from repairwatch.traffic.losses import read_error
from repairwatch.traffic.messages import first


def is_row(record: Json) -> bool:
    return "custom_id" in record and bool(record.keys() & {"body", "response", "error"})


class BatchJoiner:
    """Joins lines on `custom_id`. They wait in a scratch file, and only their places stay in memory.

    Batches may use the same ids, so the first output with an id goes with the first input with it, and so on.
    """

    def __init__(self, scratch: IO[bytes]) -> None:
        self._scratch = scratch
        self._inputs: dict[str, list[int]] = {}
        self._outputs: list[int] = []
        self._first_time = 0.0

    @property
    def lacks_outputs(self) -> bool:
        return bool(self._inputs) and not self._outputs

    def add(self, row: Json, id: str) -> None:
        place = self._scratch.tell()
        if "body" in row:
            self._inputs.setdefault(str(row["custom_id"]), []).append(place)
            self._scratch.write(json.dumps(row).encode() + b"\n")
            return
        created = first(table(dig(row, "response", "body")), "created", "created_at")
        started = read_time(created, "created") if created else None
        self._first_time = self._first_time or started or 0.0
        self._scratch.write(json.dumps([row, id, started]).encode() + b"\n")
        self._outputs.append(place)

    def calls(self) -> Iterator[TrafficCall]:
        """An output without its input is a call without messages. A failure has no time, and takes its batch's."""
        latest = self._first_time or time.time()
        for place in self._outputs:
            row, id, started = self._read(place)
            inputs = self._inputs.get(str(row["custom_id"]))
            latest = started or latest
            if call := _call(self._read(inputs.pop(0)) if inputs else {}, row, id, latest):
                yield call

    def _read(self, place: int) -> Any:
        self._scratch.seek(place)
        return json.loads(self._scratch.readline())


def _call(asked: Json, row: Json, id: str, started: float) -> TrafficCall | None:
    body, status = dig(row, "response", "body"), dig(row, "response", "status_code")
    code = dig(row, "error", "code")
    if "embeddings" in str(asked.get("url")) or dig(body, "object") == "list" or code == "batch_cancelled":
        return None
    exchange = Exchange(provider="openai")
    take_request(exchange, table(asked.get("body")))
    if not take_response(exchange, body, status if type(status) is int else 200) and row.get("error"):
        exchange.answer = read_error(code, message_of(row["error"]))
    return exchange.call(id, started, None, row.get("service") or asked.get("service"))

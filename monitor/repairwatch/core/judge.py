"""Judges one reply: reads it, then validates what it holds."""

from repairwatch.core.reader import read
from repairwatch.core.result import Diagnosis, Reply, Verdict
from repairwatch.core.schema import Schema


def judge(reply: Reply, schema: Schema) -> Diagnosis:
    reading = read(reply.text, reply.finish_reason, expect_array=schema.expects_array)
    if reading.cause and reading.error:
        return Diagnosis(Verdict.PARSE, (reading.cause,), reading.wrappers, (reading.error,))
    if violations := schema.violations(reading.value):
        causes, errors = zip(*violations, strict=True)
        return Diagnosis(Verdict.VALIDATION, tuple(sorted(set(causes))), reading.wrappers, errors)
    return Diagnosis(Verdict.VALID, wrappers=reading.wrappers, record=reading.value)

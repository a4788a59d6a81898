"""A drift monitor for structured LLM output. The names exported here are the whole Python API."""

from repairwatch.api import arepair, diagnose, repair
from repairwatch.core.result import (
    Attempt,
    Diagnosis,
    Outcome,
    ParseCause,
    Reply,
    Result,
    Unavailable,
    UnavailableCause,
    ValidationCause,
    Verdict,
    Wrapper,
)
from repairwatch.core.schema import Schema
from repairwatch.errors import InputError

__version__ = "0.1.0"
__all__ = [
    "Attempt",
    "Diagnosis",
    "InputError",
    "Outcome",
    "ParseCause",
    "Reply",
    "Result",
    "Schema",
    "Unavailable",
    "UnavailableCause",
    "ValidationCause",
    "Verdict",
    "Wrapper",
    "arepair",
    "diagnose",
    "repair",
]

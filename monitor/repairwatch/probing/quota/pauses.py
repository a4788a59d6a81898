"""The waits that a provider has asked for. Each holds for the key that was refused, by the clock that timed it."""

import hashlib
import json
import os
import re
from functools import cached_property

from repairwatch.adapters.secrets.credentials import key_in_file
from repairwatch.config.model import Target
from repairwatch.core.result import UnavailableCause
from repairwatch.detection.state import Pause
from repairwatch.probing.quota.allowance import DAY
from repairwatch.store.tables.accounts import Account, StoredPause

# Processes read the clock at slightly different moments, so a date is in the future only beyond this.
CLOCK_SLACK = 60.0
# Enough to tell a new key from the old, and so few that countless keys have each digest.
DIGEST_BYTES = 3


class Pauses:
    def __init__(self, account: Account, target: Target) -> None:
        self._account = account
        self._target = target

    def in_force(self, now: float, *, drop_void: bool = False) -> list[Pause]:
        found = []
        for row in self._account.pauses(now):
            since = row.until - DAY if row.since is None else row.since  # format 1 kept no start
            # A pause from the future has no known end. Dropping it costs one call, whose refusal names the wait anew.
            if since <= now + CLOCK_SLACK and not self._is_for_another_key(row):
                found.append(Pause(row.cause, min(since, now), row.until))
            elif drop_void:
                self._account.end_pause(row.cause)
        return found

    def add(self, cause: UnavailableCause, now: float, wait: float) -> None:
        self.in_force(now, drop_void=True)
        tag = json.dumps([self._target.name, self._variables, self._digest])
        self._account.pause(StoredPause(cause, now, now + wait, tag))

    def _is_for_another_key(self, row: StoredPause) -> bool:
        if row.key_tag is None or self._digest is None:
            return False
        name, variables, digest = json.loads(row.key_tag)
        # Targets on a named account may each have a key of their own, and still share its pauses.
        is_same_place = name == self._target.name or (variables == self._variables and not self._target.api_key_file)
        return is_same_place and digest not in (None, self._digest)

    @cached_property
    def _variables(self) -> list[str]:
        """Names each environment variable that may hold a key, whether for a header, the address or a login."""
        target = self._target
        sent = target.model_dump_json(include={"base_url", "headers", "extra_body", "http"})
        return sorted({*re.findall(r"\$\{(\w+)\}", sent), *filter(None, [target.api_key_env])})

    @cached_property
    def _digest(self) -> str | None:
        """Returns a short salted hash of the key, or None if the key is not set here."""
        values = sorted(os.environ.get(name, "").strip() for name in self._variables)
        values += [key_in_file(self._target)] if self._target.api_key_file else []
        if not all(values):
            return None
        salt = self._account.pause_scope.encode()
        return hashlib.scrypt(json.dumps(values).encode(), salt=salt, n=4096, r=8, p=1, dklen=DIGEST_BYTES).hex()

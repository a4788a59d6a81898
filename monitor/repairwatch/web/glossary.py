"""What the pages' words mean, for someone who comes new to them."""

TERMS = {
    "exhaustion": "tickets whose first reply and two repairs all failed",
    "first_try": "first replies that fit the schema",
    "parse": "first replies that are not JSON",
    "validation": "first replies that are JSON, but break the schema",
    "wrappers": "first replies with a fence, prose or reasoning around the JSON",
    "accuracy": "valid records that match the ticket's answer",
    "answers": "whether tickets get other replies than they used to",
    "latency": "whether calls take twice or half as long as they used to",
    "tokens": "whether the same request counts as more or fewer tokens, or replies differ in length",
}
VERDICTS = {
    "stable": "No worse than its baseline, which is its own healthy past.",
    "steady": "We could have seen a change, and saw none.",
    "learning": "There is too little history to compare with yet.",
    "no_data": "Nothing was there to judge. That is neither a pass nor a fail.",
    "removed": "It has left the config, and is no longer watched.",
    "blind": "A change in its answers would not show.",
    "stale": "Results are overdue, so the last verdict is old.",
    "drifting": "Surely worse than its baseline, which is its own healthy past.",
    "failing": "More tickets fail all three attempts than max_exhaustion allows, whatever the baseline.",
    "regressed": "Worse since an edit of our own.",
    "changed": "Different from before, though not always worse.",
    "blocked": "The provider refuses the key, does not know the model, or says that its quota is spent.",
    "down": "The endpoint gives no replies.",
    "losing_calls": "Over a fifth of the calls bring no reply.",
    "paused": "Calls are held back: by the config, its daily limits or cost_per_month, or at the provider's request.",
    "cached": "A gateway answers from its cache, so the model is not being watched.",
    "traffic_worse": "Production's own calls fail more often than they did.",
    "traffic_changed": "Production's valid replies are different from before, though not always worse.",
    "outdated": "The probes no longer send what production sends.",
    "worse": "Production's own calls fail more often than they did.",
    "silenced": "Its messages and alerts are held back for a while. It is still watched.",
    "recovered": "It ended by itself.",
    "accepted": "Somebody has made it the new normal.",
}
VARIABLES = {
    "SECRET": "the secret that your config has in that place. It is never stored",
    "TOKEN": "a token from this target's login",
}

"""A shell command that repeats a stored call."""

from repairwatch.adapters.curl import curl, recipe_of
from repairwatch.adapters.requests import request_of
from repairwatch.core.errors import InputError
from repairwatch.core.ticket import Source, TicketResult
from repairwatch.core.words import count
from repairwatch.documents.results import CurlDocument
from repairwatch.service.archive import Archive
from repairwatch.suite.schemas import load_schema

FROM_CONFIG = "This result's request was not stored, so everything but the prompt comes from the current config."


def repeat_call(archive: Archive, item: TicketResult, number: int) -> CurlDocument:
    """Returns the command that repeats the result's attempt with this number."""
    attempts = item.result.attempts
    if item.pruned:
        raise InputError(f"the text of result {item.id} has been pruned, so its calls cannot be repeated")
    if item.source is Source.TRAFFIC and number > 1:
        raise InputError(f"result {item.id} is from traffic, of which only the first call's messages are kept")
    if number > len(attempts):
        raise InputError(f"result {item.id} has only {count(len(attempts), 'attempt')}")
    recipe, caution = item.recipe and archive.store.results.recipe(item.recipe), None
    if not recipe and (target := archive.config.find_target(item.target)) and target.base_url:
        schema = load_schema(archive.config.suite_of(target).schema_file)
        recipe, caution = recipe_of(target, request_of(target, schema).output), FROM_CONFIG
    if not recipe:
        raise InputError(f"result {item.id} has no stored HTTP request, so there is no call to repeat")
    attempt = attempts[number - 1]
    return CurlDocument(curl=curl(recipe, item.prompt_of(attempt)), request_id=attempt.request_id, caution=caution)

"""The keys of a target and of the whole config, each with its type, default and limits."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    model_validator,
)

from repairwatch.config.output_cap import output_cap
from repairwatch.config.suite_files import SuiteFiles
from repairwatch.config.values import (
    Headers,
    Limit,
    Pointer,
    RelativePath,
    Section,
    Url,
    Variable,
    Zone,
    checked_cron,
    checked_interval,
    checked_name,
    checked_quota_reset,
)
from repairwatch.core.errors import InputError
from repairwatch.core.strategies import Strategy
from repairwatch.core.words import one_line


class Login(Section):
    url: Url = Field(description="The URL to post the login to.")
    body: dict[str, JsonValue] = Field(default={}, description="What to post. Write a password as `${VARIABLE}`.")
    form: bool = Field(default=False, description="Whether to post the body as a form, and not as JSON.")
    token: Pointer = Field(
        description="A JSON pointer to the token. It is sent as a bearer, or wherever a header has `{token}`."
    )


class Http(Section):
    body: dict[str, JsonValue] = Field(
        description='What to post. `{prompt}` is filled in, and a value of `"{messages}"` becomes the turns.'
    )
    answer: Pointer = Field(description='A JSON pointer to the reply in the response. `""` takes the whole body.')
    finish_reason: Pointer | None = Field(default=None, description="A JSON pointer to the finish reason.")
    served_model: Pointer | None = Field(
        default=None, description="A JSON pointer to the name of the model that answered."
    )
    login: Login | None = Field(default=None, description="How to get a token, if the service needs one.")


class TrafficSource(Section):
    """Says which of production's calls are a target's. `service` is OpenTelemetry's `service.name`."""

    service: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="The `service.name` in OpenTelemetry of the service that makes the calls."
    )
    contains: Annotated[str, Field(min_length=1)] | None = Field(
        default=None, description="Text that one of a call's messages must hold, for a service with several prompts."
    )


class Target(Section):
    name: Annotated[str, AfterValidator(checked_name)] = Field(
        description="Shown everywhere, and the `target` label. It defaults to the preset's name."
    )
    preset: str | None = Field(
        default=None, description="A provider whose defaults to use. The target's own keys override them."
    )
    suite: str | None = Field(
        default=None, description="The name of one of `suites`. Without it, the target uses `[suite]`."
    )
    adapter: Literal["openai", "ollama", "responses", "anthropic", "gemini", "http", "python", "replay"] = Field(
        default="openai", description="The protocol to speak, or another way to get replies."
    )
    provider: str | None = Field(
        default=None, description="`gen_ai.provider.name` on spans. Without it, that follows the adapter."
    )
    base_url: Url | None = Field(
        default=None, description="The API's address. For the `http` adapter, it is the whole URL to post to."
    )
    model: str | None = Field(default=None, description="The id of the model to ask for.")
    api_key_env: Variable | None = Field(default=None, description="The environment variable that holds the key.")
    api_key_file: RelativePath | None = Field(
        default=None, description="A file that holds the key. `serve` reads it again when it changes."
    )
    http: Http | None = Field(default=None, description="The request and the response of the `http` adapter.")
    function: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = Field(
        default=None, description="For the `python` adapter: `module:function`, which takes a prompt and returns text."
    )
    recording: RelativePath | None = Field(
        default=None, description="For the `replay` adapter: a file from `export --format recording`."
    )
    traffic: TrafficSource | None = Field(
        default=None, description="Which of production's calls are this target's. With no address, it only listens."
    )

    timeout: Annotated[float, Field(gt=0, le=3600)] = Field(default=60, description="Seconds to wait for a whole call.")
    concurrency: Annotated[int, Field(ge=1, le=256)] = Field(
        default=4, description="The most tickets in flight at once, probes and `/extract` together."
    )
    paused: bool = Field(default=False, description="Whether to stop probing. The target keeps its history.")
    every: Annotated[str, AfterValidator(checked_interval)] | None = Field(
        default=None,
        description='The time between runs, such as `"30s"`, `"15m"` or `"1d"`. With no `cron`, it is an hour.',
    )
    cron: Annotated[str, AfterValidator(checked_cron)] | None = Field(
        default=None, description="A cron expression that says when to run, in place of `every`."
    )
    timezone: Zone = Field(default="UTC", description="The time zone of `cron`.")
    tickets_per_run: Annotated[int, Field(ge=1)] | None = Field(
        default=None, description="The most tickets in one run. By default, the whole suite."
    )
    panel: Annotated[int, Field(ge=0, le=200)] = Field(
        default=20,
        description="The most tickets that are sent in every run, so that a change shows sooner. 0 sends none.",
    )
    max_exhaustion: Annotated[float, Field(ge=0, le=1)] = Field(
        default=0.10, description="The target is `failing` when its exhaustion rate is surely above this."
    )

    requests_per_minute: Limit = Field(
        default=0, description="The most calls in a minute. 0 means no limit, and lifts a preset's."
    )
    tokens_per_minute: Limit = Field(default=0, description="The most tokens in a minute, or 0 for no limit.")
    requests_per_day: Limit = Field(default=0, description="The most calls in a day, or 0 for no limit.")
    tokens_per_day: Limit = Field(default=0, description="The most tokens in a day, or 0 for no limit.")
    quota_reset: Annotated[str, AfterValidator(checked_quota_reset)] = Field(
        default="rolling",
        description='`"rolling"` counts the last 24 hours. A time zone starts a new day at its midnight.',
    )
    quota_per_model: bool = Field(default=False, description="Whether the provider gives each model its own quota.")
    account: str | None = Field(
        default=None,
        description="Targets with one account share a quota. By default, those with one address and key do.",
    )
    input_price: Annotated[float, Field(ge=0)] | None = Field(
        default=None, description="The price of a million input tokens, in any one currency."
    )
    output_price: Annotated[float, Field(ge=0)] | None = Field(
        default=None, description="The price of a million output tokens, in the same currency."
    )
    cost_per_month: Annotated[float, Field(gt=0)] | None = Field(
        default=None, description="The most to spend in a calendar month (UTC). It needs both prices."
    )
    rate_limit_wait: Annotated[float, Field(ge=0, le=600)] = Field(
        default=0.5, description="Seconds to wait after a `rate_limited` answer that names no wait."
    )

    strategy: Annotated[Strategy, Field(strict=False)] = Field(
        default=Strategy.PATHS,
        description="Whether a repair prompt lists the errors (`paths`) or restates the `schema`.",
    )
    temperature: Annotated[float, Field(ge=0)] = Field(default=0, description="The sampling temperature.")
    top_p: Annotated[float, Field(ge=0, le=1)] | None = Field(
        default=None, description="The cut-off for nucleus sampling."
    )
    seed: int | None = Field(default=None, description="The sampling seed.")
    max_tokens: Annotated[int, Field(ge=1, le=10**7)] = Field(
        default=256, description="The most tokens that a reply may have."
    )
    max_tokens_field: str = Field(
        default="max_tokens", description="The name under which the request carries `max_tokens`."
    )
    response_format: Literal["off", "json_object", "json_schema", "tool"] | dict[str, JsonValue] = Field(
        default="off", description="How the provider is asked to constrain the reply. A table is sent as it is."
    )
    strict: bool = Field(default=False, description="Whether to send the protocol's flag that enforces the schema.")
    tool_name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.:-]{1,128}$")] | None = Field(
        default=None,
        description="The name of the tool or the `json_schema`. By default, the schema's own, or `record`.",
    )
    tool_description: str | None = Field(
        default=None, description="The tool's description. By default, the schema's own."
    )
    stream: bool = Field(default=False, description="Whether to stream the reply.")
    logprobs: bool = Field(
        default=False,
        description="Whether to ask for the five likeliest candidates of each token, so that a change shows sooner.",
    )
    headers: Headers = Field(default={}, description="Headers to add to each request. Write a secret as `${VARIABLE}`.")
    extra_body: dict[str, JsonValue] = Field(
        default={}, description='Fields to add to each request. The value `"{schema}"` stands for the suite\'s schema.'
    )
    omit: list[str] = Field(default=[], description='Request fields to leave out, such as `["temperature"]`.')

    @property
    def is_probed(self) -> bool:
        """A target with `traffic` and no address only listens."""
        return self.traffic is None or self.base_url is not None or self.adapter in ("http", "python", "replay")

    @property
    def output_cap(self) -> int | None:
        return output_cap(self.max_tokens, self.max_tokens_field, self.extra_body, self.omit)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = {"http": ("base_url", "http"), "python": ("function",), "replay": ("recording",)}
        for key in needed.get(self.adapter, ("base_url", "model")) if self.is_probed else ():
            if not getattr(self, key):
                if self.adapter in needed:
                    raise ValueError(f'{key} is missing; adapter = "{self.adapter}" needs it')
                raise ValueError(f"{key} is missing" + ("" if self.preset else "; set it, or name a preset"))
        for adapter, keys in needed.items():
            if adapter != self.adapter and getattr(self, keys[-1]):
                raise ValueError(f'{keys[-1]} is used only with adapter = "{adapter}"')
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("set both input_price and output_price, each for a million tokens")
        if self.cost_per_month and self.input_price is None:
            raise ValueError("cost_per_month needs prices; set input_price and output_price, each for a million tokens")
        if self.cost_per_month and self.output_cap is None:
            raise ValueError(
                "cost_per_month needs a cap on each reply's tokens, but omit or extra_body removes max_tokens"
            )
        if self.api_key_env and self.api_key_file:
            raise ValueError("set api_key_env or api_key_file, not both")
        if self.every and self.cron:
            raise ValueError("set every or cron, not both")
        if 0 < self.requests_per_day < 3:
            raise ValueError("requests_per_day must be at least 3, the calls that one ticket may need")
        if self.http and not re.search(r"\{prompt\}|'\{messages\}'", str(self.http.body)):
            raise ValueError('http.body must hold "{prompt}" somewhere, or have "{messages}" as a value')
        return self

    @model_validator(mode="after")
    def _can_be_sent(self) -> Self:
        if self.adapter in ("http", "python") and (self.stream or self.strict or self.response_format == "tool"):
            raise ValueError(f'adapter = "{self.adapter}" has no stream, strict or response_format = "tool"')
        if self.logprobs and self.adapter in ("anthropic", "http", "python"):
            raise ValueError(f'adapter = "{self.adapter}" has no logprobs; remove that key')
        if self.strict and self.response_format not in ("json_schema", "tool"):
            raise ValueError('strict needs response_format = "json_schema" or "tool"')
        if self.adapter == "anthropic" and self.response_format == "json_object":
            raise ValueError('Anthropic has no json_object; set response_format to "json_schema" or "tool"')
        turns = {"responses": "input", "gemini": "contents"}.get(self.adapter, "messages")
        for key in self.extra_body.keys() & {"messages", turns}:
            raise ValueError(f"extra_body.{key} cannot be sent; put the turns in a file, and name it as suite.messages")
        return self

    def request_settings(self) -> dict[str, Any]:
        """Returns the settings that shape a reply, apart from the prompt and the model."""
        keys = {"temperature", "top_p", "seed", "max_tokens", "response_format", "extra_body", "omit"}
        settings = self.model_dump(mode="json", include=keys) | {"temperature": float(self.temperature)}
        settings |= self.model_dump(
            include={"strict", "stream", "tool_name", "tool_description"}, exclude_defaults=True
        )
        return settings | ({"body": self.http.body} if self.http else {})


class TelemetrySettings(Section):
    include_text: bool = Field(
        default=True, description="Whether spans and Sentry events may quote tickets and replies."
    )
    include_production_text: bool = Field(
        default=False, description="Whether they may also quote the text of `POST /extract`."
    )
    sentry_events_per_day: Annotated[int, Field(ge=0)] = Field(
        default=150, description="The most events to send to Sentry in a day."
    )
    sentry_check_ins: bool = Field(default=False, description="Whether to give each target a Sentry cron monitor.")
    trace_url: Url | None = Field(
        default=None, description="Where a result's page links to its trace. `{trace_id}` is filled in."
    )


class Retention(Section):
    valid_days: Annotated[float, Field(ge=0)] = Field(
        default=7, description="Days to keep the text of results that were valid on the first try."
    )
    failure_days: Annotated[float, Field(ge=0)] = Field(
        default=60, description="Days to keep the text of all other results."
    )


class WebhookSettings(Section):
    url: Url | None = Field(default=None, description="The URL to post to.")
    url_env: Variable | None = Field(
        default=None, description="The environment variable that holds the URL, in place of `url`."
    )
    format: Literal["json", "slack"] = Field(default="json", description="The form of each message.")

    @model_validator(mode="after")
    def _one_address(self) -> Self:
        if bool(self.url) == bool(self.url_env):
            raise ValueError("set url or url_env, but not both")
        return self


class Config(Section):
    folder: Path = Field(default=Path(), exclude=True)
    file: Path | None = Field(default=None, exclude=True)
    ad_hoc: frozenset[str] = Field(default=frozenset(), exclude=True)  # presets that only the command line names
    state_dir: RelativePath = Field(
        default=Path("state"),
        validate_default=True,
        description="The folder that holds the store. Keep it on a local disk.",
    )
    public_url: Url | None = Field(
        default=None,
        description="Where people reach `serve`. Alerts, dashboards, Sentry events and webhooks link to it.",
    )
    suite: SuiteFiles = Field(
        default=SuiteFiles(),
        description="The prompt, the schema and the tickets. Each defaults to the bundled suite's.",
    )
    suites: dict[str, SuiteFiles] = Field(
        default={}, description="Further suites, as `[suites.NAME]`, with the same keys and defaults as `[suite]`."
    )
    telemetry: TelemetrySettings = Field(
        default=TelemetrySettings(), description="What is sent to OpenTelemetry and Sentry."
    )
    retention: Retention = Field(
        default=Retention(), description="How long text is kept. Verdicts, counts and baselines are kept for good."
    )
    webhook: WebhookSettings | None = Field(default=None, description="Where to post when a problem opens or ends.")
    targets: list[Target] = Field(default=[], description="The endpoints to watch, each in a `[[targets]]` table.")

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        names = Counter(target.name for target in self.targets)
        if twice := next((name for name, times in names.items() if times > 1), None):
            raise ValueError(f'two targets are named "{twice}"; give each its own name')
        return self

    def suite_of(self, target: Target | None) -> SuiteFiles:
        return self.suite if target is None or target.suite is None else self.suites[target.suite]

    def find_target(self, name: str) -> Target | None:
        name = unicodedata.normalize("NFC", name)
        return next((target for target in self.targets if target.name == name), None)

    def target(self, name: str) -> Target:
        if target := self.find_target(name):
            return target
        known = ", ".join(target.name for target in self.targets[:20]) or "none"
        raise InputError(f'there is no target "{one_line(name, 60)}"; the config has: {known}')

    def link(self, path: str) -> str | None:
        """The address of one of `serve`'s pages, if the config says where they are."""
        return self.public_url.rstrip("/") + path if self.public_url else None

"""What one call asks, in no protocol's terms."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

SYSTEM_ROLES = ("system", "developer")
ROLES = (*SYSTEM_ROLES, "user", "assistant", "tool")


class Call(NamedTuple):
    """A call of a tool. Its arguments are text, and need not be JSON."""

    name: str
    arguments: str
    id: str = ""


class ChatMessage(NamedTuple):
    """One turn of a chat. In a few-shot example, the assistant may make `calls`, and a tool `answers` one of them."""

    role: str
    content: str
    calls: tuple[Call, ...] = ()
    answers: Call | None = None

    @property
    def as_text(self) -> str:
        return "\n\n".join(filter(None, (self.content, *(call.arguments for call in self.calls))))

    def as_json(self) -> dict[str, Any]:
        """Returns the message in the format of chat completions, which messages files and exports also use."""
        message: dict[str, Any] = {"role": self.role, "content": self.content}
        if self.calls:
            message["content"] = self.content or None
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in self.calls
            ]
        return message | ({"tool_call_id": self.answers.id} if self.answers else {})


@dataclass(frozen=True, slots=True)
class Prompt:
    """The last user turn, to which a repair adds its block, and the turns around it."""

    text: str
    before: tuple[ChatMessage, ...] = ()
    after: tuple[ChatMessage, ...] = ()

    @property
    def messages(self) -> tuple[ChatMessage, ...]:
        return (*self.before, ChatMessage("user", self.text), *self.after)

    @property
    def is_one_turn(self) -> bool:
        return not (self.before or self.after)

    @property
    def as_text(self) -> str:
        """Joins all turns into one text, for code that takes no list of messages."""
        return "\n\n".join(message.as_text for message in self.messages)

    def as_json(self) -> list[dict[str, Any]]:
        return [message.as_json() for message in self.messages]

    def saying(self, text: str) -> "Prompt":
        return Prompt(text, self.before, self.after)


NO_PROMPT = Prompt("")


class Mode(StrEnum):
    """How the schema is imposed."""

    OFF = "off"
    JSON_OBJECT = "json_object"
    JSON_SCHEMA = "json_schema"
    TOOL = "tool"


@dataclass(frozen=True, slots=True)
class Output:
    """Says how the schema is sent. A `mode` that is a dict is in the protocol's own format, and is sent unchanged."""

    schema: dict[str, Any]
    mode: Mode | dict[str, Any] = Mode.OFF
    strict: bool = False
    name: str = "record"
    description: str | None = None

    @property
    def tool(self) -> str | None:
        """The name of the tool that the model must call, if there is one."""
        return self.name if self.mode is Mode.TOOL else None

    @property
    def sends_schema(self) -> bool:
        return self.mode in (Mode.JSON_SCHEMA, Mode.TOOL)


@dataclass(frozen=True, slots=True)
class Sampling:
    max_tokens: int
    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None


class Extras(NamedTuple):
    """Options that the probes add to production's request, to see a change sooner. They are not part of the setup."""

    logprobs: bool = False
    is_greedy: bool = False  # temperature 0, in place of the target's own


@dataclass(frozen=True, slots=True)
class Request:
    prompt: Prompt
    model: str | None
    output: Output
    sampling: Sampling
    stream: bool = False
    extras: Extras = Extras()  # noqa: RUF009  # it is immutable

    def asking(self, prompt: Prompt, extras: Extras | None = None) -> "Request":
        return Request(prompt, self.model, self.output, self.sampling, self.stream, extras or self.extras)

    @property
    def instructions(self) -> list[str]:
        """The system messages, for protocols that send them apart from the other `turns`."""
        return [each.content for each in self.prompt.messages if each.role in SYSTEM_ROLES]

    @property
    def turns(self) -> list[ChatMessage]:
        return [each for each in self.prompt.messages if each.role not in SYSTEM_ROLES]

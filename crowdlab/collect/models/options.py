"""The keywords of `crowdlab.annotate`, which are also the command's flags."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from crowdlab.collect.schema import check_fields


@dataclass(frozen=True, kw_only=True)
class Options:
    base_url: str | None = None
    """Any service with OpenAI's chat API (default: OPENAI_BASE_URL, or else OpenAI)."""
    key_env: str | None = None
    """The variable that holds the key (default: OPENAI_API_KEY, for OpenAI only)."""
    budget: NonNegativeFloat | None = None
    """The most that these replies may cost, stored ones included."""
    dry_run: bool = False
    """Only state the tokens and the cost."""
    retry_failed: bool = False
    """Pay again for replies that were refused, cut or unreadable."""
    concurrency: PositiveInt = 8
    """Requests at a time (default: 8)."""
    timeout: PositiveFloat = 120
    """Seconds to wait for a reply (default: 120)."""
    max_tokens: PositiveInt = 4096
    """The longest reply, reasoning included (default: 4096)."""
    min_tokens: PositiveInt = 300
    """Cut long texts between sentences, into pieces of this many words or more (default: 300)."""

    def __post_init__(self) -> None:
        check_fields(self)

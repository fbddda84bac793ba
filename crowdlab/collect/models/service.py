"""A chat service at one address, and the only code that sees its key."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from typing import Any, NamedTuple

import httpx2
import openai
import orjson

from crowdlab.collect.models.options import Options
from crowdlab.core.errors import CrowdlabError, InputError
from crowdlab.io.values import Json

OPENAI = "https://api.openai.com/v1"
_RETRIES = 4
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length"}
_OWN_FIELDS = {"model", "messages", "stream", "n", "max_tokens", "max_completion_tokens"}
_EMPTY_ACCOUNT = re.compile(r"insufficient_quota|billing_not_active|credit balance is too low")
_BAD_KEY = re.compile(r"invalid_api_key|API key not valid|API_KEY_INVALID")
_SHORTEST_KEY = 8  # a shorter one is a placeholder, and may be part of any word


class ServiceError(CrowdlabError):
    """The service will refuse every request, so the run stops."""


class NoReply(Exception):
    """One request brought no reply from the model. `status` is None if nothing came back."""

    def __init__(self, why: str, status: int | None = None) -> None:
        super().__init__(why)
        self.status = status


class Request(NamedTuple):
    """`size` is that of the prompt in bytes, and `limit` that of the reply in tokens."""

    key: str
    model: str
    text: str
    fields: Json
    size: int
    limit: int


class Service:
    """Any thread may ask. Messages name only the host, as an address may hold a secret too."""

    def __init__(self, options: Options, settings: Mapping[str, Any], transport: Any) -> None:
        wants_new_name = settings.get("max_tokens", 0) is None
        if own := _OWN_FIELDS.intersection(settings) - (
            {"max_tokens"} if wants_new_name else set()
        ):
            raise InputError(f"--set cannot change {min(own)}. Use --model or --max-tokens.")
        url = _parsed((options.base_url or os.environ.get("OPENAI_BASE_URL") or OPENAI).rstrip("/"))
        self.host, self._url, self._settings = url.netloc.decode(), str(url), settings
        self._is_openai = url.join("/") == httpx2.URL(OPENAI).join("/")
        # OpenAI's reasoning models refuse the older name, and Ollama knows no other.
        name = "max_completion_tokens" if self._is_openai or wants_new_name else "max_tokens"
        self._limit_name, self._limit = name, options.max_tokens
        self._key_env = options.key_env or ("OPENAI_API_KEY" if self._is_openai else None)
        self._key = os.environ.get(self._key_env, "").strip() if self._key_env else ""
        # What was given as the variable's name may be the key itself, so it is never repeated.
        is_usual = self._key_env == "OPENAI_API_KEY"
        self._variable = self._key_env if is_usual else "the variable that --key-env names"
        http = openai.DefaultHttpxClient(
            transport=transport,
            follow_redirects=False,  # which would send the texts where the user did not
            trust_env=url.host not in _THIS_MACHINE,  # and so would a proxy
            event_hooks={"request": [self._sign], "response": [_stop_retrying]},
        )
        self._client = openai.OpenAI(
            api_key="unused",
            base_url=url,
            timeout=httpx2.Timeout(options.timeout, connect=10),
            max_retries=_RETRIES,
            http_client=http,
        )

    def check_key(self) -> None:
        if self._key_env and not re.fullmatch(r"[!-~]+", self._key):
            raise InputError(f"There is no key for {self.host}. Put it in {self._variable}.")

    def close(self) -> None:
        self._client.close()

    def request(self, model: str, prompt: Json) -> Request:
        """Its key leaves out the limit, so that raising that asks for no whole reply again."""
        given = {"model": model, **prompt, **self._settings}
        fields = {name: value for name, value in given.items() if value is not None}
        asked = orjson.dumps(fields, option=orjson.OPT_SORT_KEYS)
        key, text = sha256(self._url.encode() + asked), prompt["messages"][-1]["content"]
        return Request(key.hexdigest(), model, text, fields, len(asked), self._limit)

    def ask(self, request: Request) -> str:
        """The response that holds the model's reply, as JSON."""
        body = orjson.dumps(request.fields | {self._limit_name: request.limit})
        try:  # `chat.completions.create` would spend its time on converting what it sends
            response = self._client.post("/chat/completions", cast_to=httpx2.Response, content=body)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, httpx2.ReadTimeout):
                raise NoReply(f"{self.host} did not answer in time (--timeout)", 408) from None
            raise NoReply(self._hidden(f"{self.host}: {error.__cause__}")) from None
        # A server may repeat the key. One that is also a word of the text stays, to be quoted.
        said = response.text if self._key.encode() in body else self._hidden(response.text)
        match _json(said):
            case {"choices": [{"message": dict()} as choice, *_]} if response.is_success:
                if choice.get("finish_reason") != "error":
                    return said
        raise self._failure(response.status_code, self._hidden(said), request.model)

    def _failure(self, status: int, said: str, model: str) -> Exception:
        match _json(said):
            case {"error": {"message": str(why)} | str(why)} | {"message": str(why)}:
                why = repr(self._hidden(why)[:300])
            case _:
                why = "no reply of a model"
        if status == 402 or _EMPTY_ACCOUNT.search(said):
            return ServiceError(
                f"The account at {self.host} is empty. Add credit, and run this again."
            )
        if status == 401 or _BAD_KEY.search(said):  # its own words may show a part of the key
            cure = "did not accept the key. Check it" if self._key else "wants a key. Set one"
            return ServiceError(f"{self.host} {cure}, in {self._variable}.")
        if 300 <= status < 400:
            return ServiceError(f"{self.host} redirects. Give the final address with --base-url.")
        if status == 404:
            return ServiceError(
                f"{self.host} has no model {model!r} at this address: {why}. Check --model, and "
                "--base-url, which usually ends in /v1."
            )
        return NoReply(f"{self.host} answered {status} with {why}", status)

    def _sign(self, request: httpx2.Request) -> None:
        """The client adds headers from OPENAI_* variables, which are for OpenAI alone."""
        for name in () if self._is_openai else request.headers.keys() - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers["User-Agent"] = self._client.user_agent
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _hidden(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_KEY else text


def _stop_retrying(response: httpx2.Response) -> None:
    """An empty account has the status of a rate limit, which the client would wait for."""
    if response.status_code == 429 and _EMPTY_ACCOUNT.search(response.read().decode("latin-1")):
        response.headers["x-should-retry"] = "false"


def _parsed(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(address)
        is_plain = url.host and not url.userinfo and 0 < (url.port or 1) < 2**16
        if is_plain and url.scheme in ("http", "https"):
            return url
    raise InputError(
        "--base-url is no address such as http://localhost:8080/v1. Begin it with http:// or "
        "https://, and give any key through --key-env."
    )


def _json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        return None

"""Sends requests side by side, and stores each reply, until they are done or something stops it."""

import logging
import sys
import threading
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson
from tqdm.auto import tqdm

from crowdlab.collect.models.prompt import Prompt, Reading
from crowdlab.collect.models.replies import Replies, Usage
from crowdlab.collect.models.service import NoReply, Request, Service, ServiceError
from crowdlab.core.errors import InputError
from crowdlab.io.values import Json

log = logging.getLogger(__name__)

_BYTES_IN_A_TOKEN = 4
_FAILURES_IN_A_ROW = 20
_GRACE_SECONDS = 20  # for the replies that are under way when a run stops, since they are paid for


class Reply(NamedTuple):
    response: Json
    usage: Usage
    reading: Reading | None


class Budget:
    """Each request under way holds the most that it can cost, so the limit is never passed."""

    def __init__(self, prices: Mapping[str, tuple[float, float]], limit: float | None) -> None:
        if limit is not None and not prices:
            raise InputError("--budget needs each model's prices. Add --prices MODEL=INPUT/OUTPUT.")
        self.prices, self.limit, self.spent = prices, limit, 0.0
        self.held: dict[str, float] = {}

    def cost(self, model: str, usage: Usage) -> float:
        prices = self.prices.get(model, (0, 0))
        return (usage[0] * prices[0] + usage[1] * prices[1]) / 1e6

    def hold(self, request: Request) -> bool:
        most = self.cost(request.model, (request.size, request.limit))  # a token has a byte or more
        if fits := self.limit is None or self.spent + sum(self.held.values()) + most <= self.limit:
            self.held[request.key] = most
        return fits


class Asking:
    """`replies` has the stored and new replies by key, and `failures` why others are missing."""

    def __init__(
        self,
        requests: Iterable[Request],
        service: Service,
        store: Replies,
        prompt: Prompt,
        budget: Budget,
        retry_failed: bool,
    ) -> None:
        self._service, self._store, self.prompt, self.budget = service, store, prompt, budget
        self.replies: dict[str, Reply] = {}
        self.failures: dict[str, NoReply] = {}
        self._waiting, self._answering = deque[Request](), set[str]()
        self._in_a_row = Counter[str]()
        self._turn, self._ended, self._sent = threading.Condition(), threading.Event(), 0
        self._error: Exception | None = None
        for request in {each.key: each for each in requests}.values():
            for response, usage in store.to(request.key):
                self._accept(request, Reply(response, usage, prompt.read(response, request.text)))
            reply = self.replies.get(request.key)
            if not reply or (retry_failed and not reply.reading):
                self._waiting.append(request)

    def estimate(self) -> str:
        """A reply is taken to be as long as its text, and a little more."""
        sizes = ((each.size, len(each.text.encode()) + 40) for each in self._waiting)
        usages = [(a // _BYTES_IN_A_TOKEN, b // _BYTES_IN_A_TOKEN) for a, b in sizes]
        cost = sum(map(self.budget.cost, (each.model for each in self._waiting), usages))
        told = f"Guideline {self.prompt.version}. Stored replies: {len(self.replies):,}. "
        told += f"Requests to send to {self._service.host}: {len(usages):,}"
        if usages:
            read, written = map(sum, zip(*usages, strict=True))
            told += (
                f", with about {read:,} input and {written:,} output tokens before any reasoning"
            )
        return told + (f", at a cost of about {cost:,.4f}." if cost else ".")

    def run(self, width: int) -> None:
        if not self._waiting:
            return
        self._service.check_key()
        interval = 0.2 if sys.stderr.isatty() else 5
        with tqdm(total=len(self._waiting), unit="reply", delay=1, mininterval=interval) as bar:
            try:  # A pool's threads would keep an interrupted process alive while a request hangs.
                for _ in range(min(width, bar.total)):
                    threading.Thread(target=self._work, args=[bar], daemon=True).start()
                self._ended.wait()
            finally:
                with self._turn:
                    self._waiting.clear()
                    if self.budget.held:
                        log.info("Waiting for the replies that are under way, to store them.")
                    self._turn.wait_for(lambda: not self.budget.held, _GRACE_SECONDS)
        if self._error:
            raise self._error

    def _work(self, bar: tqdm) -> None:
        while request := self._next():
            outcome: Reply | Exception
            try:
                said = self._service.ask(request)
                usage = _usage(request, response := orjson.loads(said))
                self._store.add(request.key, request.model, self.prompt.version, usage, said)
                outcome = Reply(response, usage, self.prompt.read(response, request.text))
            except Exception as error:
                outcome = error
            with self._turn:
                self._settle(request, outcome)
                self._turn.notify_all()
                bar.update()

    def _next(self) -> Request | None:
        with self._turn:
            while self._waiting or self.budget.held:
                # The first request goes alone, so that a bad key is tried only once.
                may_go = self._waiting and (self._sent or not self.budget.held)
                if may_go and self.budget.hold(self._waiting[0]):
                    return self._waiting.popleft()
                if not self.budget.held:
                    break
                self._turn.wait()
            self._ended.set()
        return None

    def _settle(self, request: Request, outcome: Reply | Exception) -> None:
        model, is_new = request.model, request.model not in self._answering
        del self.budget.held[request.key]
        if isinstance(outcome, NoReply):
            self.failures[request.key] = outcome
            # A model that has replied before may still refuse any number of texts, as too long.
            self._in_a_row[model] += outcome.status not in (400, 403) or is_new
            is_unreachable = outcome.status is None and not self._sent
            is_denied = outcome.status == 403 and is_new
            is_down = self._in_a_row[model] >= _FAILURES_IN_A_ROW and self._waiting
            if is_unreachable or is_denied or is_down:
                self._stop(ServiceError(f"No replies come from {model}: {outcome}."))
        elif isinstance(outcome, Exception):
            self._stop(outcome)
        else:
            self._accept(request, outcome)
        self._sent += 1

    def _accept(self, request: Request, reply: Reply) -> None:
        self.replies[request.key] = reply
        self.budget.spent += self.budget.cost(request.model, reply.usage)
        self._answering.add(request.model)
        self._in_a_row[request.model] = 0

    def _stop(self, error: Exception) -> None:
        self._error = self._error or error
        self._waiting.clear()
        self._ended.set()


def _usage(request: Request, response: Json) -> Usage:
    """As the service counted, or else by the bytes. Some count thoughts only in the total."""
    match response:
        case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)} as usage}:
            total = usage.get("total_tokens")
            return read, max(written, total - read if isinstance(total, int) else 0)
    return request.size // _BYTES_IN_A_TOKEN, len(orjson.dumps(response)) // _BYTES_IN_A_TOKEN

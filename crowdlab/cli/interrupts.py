"""Ctrl-C and SIGTERM always end a command as a KeyboardInterrupt, so that it cleans up."""

import signal
import sys
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_RETRY_SECONDS = 0.01
_DEFAULTS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class Terminated(KeyboardInterrupt):
    """The process was asked to stop, as by `kill` or a scheduler."""


@contextmanager
def interruptible() -> Iterator[None]:
    """Compiled code and imports turn the interrupt into other errors, which are turned back.
    Destructors and callbacks print it and carry on, so there it is sent again."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    ours = [number for number, default in _DEFAULTS.items() if signal.getsignal(number) is default]
    received: list[signal.Signals] = []
    retries: list[threading.Timer] = []
    report = sys.unraisablehook

    def stop() -> KeyboardInterrupt:
        return Terminated() if signal.SIGTERM in received else KeyboardInterrupt()

    def interrupt(number: int, _: object) -> None:
        received.append(signal.Signals(number))
        raise stop()

    def send_again(lost: "sys.UnraisableHookArgs") -> None:
        if not received:
            report(lost)
        elif issubclass(lost.exc_type, KeyboardInterrupt):
            retry = threading.Timer(_RETRY_SECONDS, interrupt_main, received[-1:])
            retry.daemon = True
            retries.append(retry)
            retry.start()

    for number in ours:
        signal.signal(number, interrupt)
    sys.unraisablehook = send_again
    try:
        yield
    except Exception:
        if received:
            raise stop() from None
        raise
    finally:
        for retry in retries:
            retry.cancel()
        sys.unraisablehook = report
        for number in ours:
            signal.signal(number, _DEFAULTS[number])

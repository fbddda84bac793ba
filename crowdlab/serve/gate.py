"""The one door to the server: a request needs an expected Host and an annotator's key.

The key is the first part of every address, so it needs no cookie, and a browser can hold several
annotators' pages at once.
"""

import logging
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from tornado import web
from tornado.httputil import HTTPServerRequest

from crowdlab.collect.roster import Roster
from crowdlab.core.errors import InputError

log = logging.getLogger(__name__)

KEY_HEADER = "X-Crowdlab-Key"
"""Set by the gate on each request that it lets in, over whatever the client sent."""

HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_KERNEL = re.compile(r"/(?:api/kernels|voila/api/shutdown)/([^/]*)")


@dataclass(frozen=True)
class Address:
    """Where the server listens, and the `url` at which annotators reach it."""

    host: str
    port: int
    url: str

    @classmethod
    def of(cls, host: str, port: int, url: str | None = None) -> "Address":
        name = socket.gethostname() if host in ("", "0.0.0.0", "::") else host
        url = url or (f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}")
        if not 0 < port < 65536 or not re.fullmatch(r"https?://[^/?#\s]+[^?#\s]*", url):
            raise InputError(
                f"Cannot serve {url} on port {port}. Give a port from 1 to 65535, and a URL "
                "such as https://example.org/annotate."
            )
        if host not in ("127.0.0.1", "::1", "localhost") and url.startswith("http:"):
            log.warning(
                "Links and texts will cross the network unencrypted. Prefer an HTTPS proxy."
            )
        return cls(host, port, url)

    @property
    def prefix(self) -> str:
        return urlsplit(self.url).path.rstrip("/")

    def expects(self, host: str) -> bool:
        """Only an unknown name can be a foreign site's, rebound to this machine."""
        try:
            return bool(ip_address(host.strip("[]")))
        except ValueError:
            return host in ("localhost", urlsplit(self.url).hostname)


class Refusal(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish("This address is not open to you. Use the personal link that you were sent.\n")


class Gate(web.Application):
    """`kernel_of(key)` is the one kernel that a key may speak to."""

    def __init__(
        self,
        handlers: list[Any],
        settings: dict[str, Any],
        roster: Roster,
        address: Address,
        kernel_of: Callable[[str], str | None],
    ) -> None:
        super().__init__(handlers, **settings, default_handler_class=Refusal)
        self._roster, self._address, self._kernel_of = roster, address, kernel_of

    def find_handler(self, request: HTTPServerRequest, **kwargs: Any) -> Any:
        key, _, rest = (
            request.path.removeprefix(self._address.prefix + "/").lstrip("/").partition("/")
        )
        kernel = _KERNEL.match(f"/{rest}")
        if not (
            self._address.expects(request.host_name)
            and self._roster.holder(key)
            and (kernel is None or kernel[1] == self._kernel_of(key))
        ):
            return self.get_handler_delegate(request, Refusal)
        request.path = request.uri = f"/{rest}"  # which also keeps the key out of the log
        request.headers[KEY_HEADER] = key
        return super().find_handler(request, **kwargs)

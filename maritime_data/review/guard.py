"""Who may talk to the server: only holders of its token, from its own page, under its own name."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'; object-src 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


class Guard:
    """Refuses every other request.

    The token comes as `?token=` or as the first part of the path, which the page's relative links keep.
    There is no cookie, since a browser would send it to every other port of the same host too.
    """

    def __init__(self, app: ASGIApp, token: str, hosts: Iterable[str] = ()) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {*LOOPBACK_NAMES, *(host.lower() for host in hosts)}

    def _is_token(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(errors="replace"), self._token)

    def _refusal(self, scope: Scope, in_path: bool) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name, own_address = _HOST.fullmatch(host), (scope.get("server") or ("localhost",))[0]
        if not name or (name[1] or name[2]) not in {*self._hosts, own_address}:
            return PlainTextResponse("This host name is not allowed. Name it with --allow-host.", 403)
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        if not in_path and not self._is_token(QueryParams(scope["query_string"]).get("token", "")):
            return PlainTextResponse("Open the URL that `maritime-data review` printed, with its token.", 401)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        if scope["type"] != "http":
            return
        first, _, rest = scope["path"][1:].partition("/")
        if in_path := self._is_token(first):
            scope = {**scope, "path": f"/{rest}"}
        await (self._refusal(scope, in_path) or self._app)(scope, receive, send_guarded)

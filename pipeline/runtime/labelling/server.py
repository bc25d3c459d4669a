"""The page on which a person compares clips. It listens on loopback only."""

import json
import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from ...core.errors import UnderstudyError
from ...report.page import render
from .answers import Answers

_HOST = "127.0.0.1"
_PICTURES = {".gif": "image/gif", ".svg": "image/svg+xml"}


@dataclass
class Round:
    answers: Answers
    later: int  # The budget has this many queries left after the round.
    clips: dict[int, Path] = field(default_factory=dict)  # It holds the clips drawn so far.


class LabelServer(ThreadingHTTPServer):
    """The server's address holds a secret, so that no other site in the browser can answer."""

    def __init__(self, port: int):
        try:
            super().__init__((_HOST, port), _Handler)
        except OSError as error:
            raise UnderstudyError(f"page.port: {port}: {error.strerror}") from None
        self.root = f"/{secrets.token_urlsafe(12)}/"
        self.link = f"http://{_HOST}:{self.server_port}{self.root}"
        self.round: Round | None = None
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def state(self) -> dict[str, Any]:
        if not (now := self.round) or now.answers.is_handed_in:
            return {"round": None, "is_over": bool(now and now.later <= 0)}
        name, place = now.answers.name, len(now.answers.given)
        clip = f"clips/{name}/{place}" if place in now.clips else None
        counts = {"place": place, "left": now.answers.count - place, "later": now.later}
        is_video = now.clips.get(place, Path()).suffix == ".gif"
        return {"round": name, "clip": clip, "is_video": is_video, **counts}


class _Handler(BaseHTTPRequestHandler):
    server: LabelServer

    def log_message(self, *_: object) -> None:
        """Keep requests out of the terminal."""

    def _send(self, content: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        with suppress(ConnectionError):  # The browser drops a clip when the next is due.
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(content)

    def _send_state(self, status: HTTPStatus = HTTPStatus.OK, **more: str) -> None:
        self._send(json.dumps(self.server.state() | more).encode(), "application/json", status)

    def _route(self) -> list[str]:
        is_ours = self.path.startswith(self.server.root)
        return self.path.removeprefix(self.server.root).split("/") if is_ours else []

    def do_GET(self) -> None:
        now = self.server.round
        clips = {str(place): x for place, x in now.clips.copy().items()} if now else {}
        match self._route():
            case [""]:
                self._send(render("labelling.html").encode(), "text/html; charset=utf-8")
            case ["state"]:
                self._send_state()
            case ["clips", name, place] if now and name == now.answers.name and place in clips:
                self._send(clips[place].read_bytes(), _PICTURES[clips[place].suffix])
            case _:
                self.send_error(HTTPStatus.NOT_FOUND, "Open the link that the run printed last")

    def do_POST(self) -> None:
        match self._route():
            case ["answers", name, place, action] if place.isdecimal():
                self._answer(name, int(place), action)
            case _:
                self.send_error(HTTPStatus.NOT_FOUND)

    def _answer(self, name: str, place: int, action: str) -> None:
        now = self.server.round
        try:
            is_taken = now and name == now.answers.name and now.answers.apply(action, place)
        except (OSError, UnderstudyError) as error:
            self._send_state(HTTPStatus.INTERNAL_SERVER_ERROR, fault=str(error))
        else:
            self._send_state(HTTPStatus.OK if is_taken else HTTPStatus.CONFLICT)

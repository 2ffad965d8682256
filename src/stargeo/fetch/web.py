"""Requests that retry, and downloads that resume and are never mistaken for whole."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import requests

from stargeo.core.errors import StargeoError
from stargeo.core.files import publish

log = logging.getLogger(__name__)
Result = TypeVar("Result")

LONGEST_WAIT = 120  # seconds
CHUNK = 1 << 16
PASSING = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}  # and any 5xx


class BadReplyError(Exception):
    """A reply that is not what was asked for, and may be right next time."""


@dataclass(frozen=True)
class Web:
    """How patient to be with servers."""

    retries: int
    retry_wait: float
    timeout: float

    def persist(
        self, url: str, attempt: Callable[[], Result], progress: Callable[[], int] = lambda: 0
    ) -> Result:
        """Repeat `attempt` until it works. A try that sets a new best `progress` is free."""
        failures, best = 0, progress()
        while True:
            try:
                return attempt()
            except (requests.RequestException, BadReplyError) as error:
                failures = 0 if progress() > best else failures + 1
                best = max(best, progress())
                cause, passing, asked_wait = _diagnose(error)
                address = url.partition("?")[0]  # The query may hold a token.
                if not passing:
                    raise StargeoError(f"{address} failed ({cause}): check the address") from None
                if failures > self.retries:
                    raise StargeoError(
                        f"{address} failed {failures} time(s) ({cause}): check the connection "
                        "and run the command again, which keeps what has arrived"
                    ) from None
                log.warning("%s failed (%s); trying again", address, cause)
                time.sleep(
                    min(max(self.retry_wait * 2 ** (failures - 1), asked_wait), LONGEST_WAIT)
                )

    def ask(
        self,
        url: str,
        parse: Callable[[requests.Response], Result],
        method: str = "GET",
        **how: Any,
    ) -> Result:
        """Return the parsed reply to a request."""

        def attempt() -> Result:
            with requests.request(method, url, timeout=self.timeout, **how) as reply:
                reply.raise_for_status()
                return parse(reply)

        return self.persist(url, attempt)

    def download(self, url: str, path: Path, check: Callable[[Path], None]) -> None:
        """Fetch a file, continuing an earlier try. It appears only once `check` has passed it."""
        if path.exists():
            return
        scratch = path.with_name(f".partial-{path.name}")
        scratch.mkdir(parents=True, exist_ok=True)
        part, version = scratch / path.name, scratch / "version"

        def attempt() -> None:
            self._continue(url, part, version)
            try:
                check(part)
            except BadReplyError:
                part.unlink()
                raise

        self.persist(url, attempt, lambda: _size(part))
        version.unlink(missing_ok=True)
        publish(scratch, path.parent, last=path.name)
        scratch.rmdir()

    def _continue(self, url: str, part: Path, version: Path) -> None:
        """Append the rest of the file, or start afresh if the server's has changed."""
        headers = {"Accept-Encoding": "identity"}
        if size := _size(part):
            headers["Range"] = f"bytes={size}-"
            if _size(version):
                headers["If-Range"] = version.read_text()
        with requests.get(url, headers=headers, stream=True, timeout=self.timeout) as reply:
            span = reply.headers.get("Content-Range", "")
            if reply.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                part.unlink(missing_ok=True)
                raise BadReplyError("the file is shorter than the part that had arrived")
            reply.raise_for_status()
            resumed = reply.status_code == HTTPStatus.PARTIAL_CONTENT
            if resumed and not span.startswith(f"bytes {size}-"):
                part.unlink(missing_ok=True)
                raise BadReplyError("the server sent another part than was asked for")
            with part.open("ab" if resumed else "wb") as stream:
                if not resumed:
                    version.write_text(
                        reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
                    )
                for chunk in reply.iter_content(CHUNK):
                    stream.write(chunk)
        total = span.rpartition("/")[2]
        if resumed and total.isdigit() and _size(part) < int(total):
            raise BadReplyError("the file is cut short")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _diagnose(error: Exception) -> tuple[str, bool, float]:
    """Return the cause in a few words, whether it may pass, and the wait that the server asks."""
    if isinstance(error, requests.HTTPError) and (reply := error.response) is not None:
        wait = reply.headers.get("Retry-After", "")
        passing = reply.status_code in PASSING or reply.status_code >= 500
        return f"HTTP {reply.status_code}", passing, int(wait) if wait.isdigit() else 0
    if isinstance(error, BadReplyError):
        return str(error), True, 0
    if isinstance(error, requests.JSONDecodeError):
        return "the reply is not JSON", True, 0
    # requests marks addresses that can never work as ValueErrors.
    return type(error).__name__, not isinstance(error, ValueError), 0

"""Requests that retry, and downloads that resume. A partial file never gets its final name."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any, TypeVar

import requests
from urllib3.exceptions import InvalidHeader, MaxRetryError
from urllib3.util import Retry

from stargeo.core.errors import StargeoError
from stargeo.core.files import publish

log = logging.getLogger(__name__)
Result = TypeVar("Result")

LONGEST_WAIT = 120  # seconds
CHUNK = 1 << 16
TRANSIENT = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, *range(500, 600)}


class BadReplyError(Exception):
    """A reply that is not what was asked for, and may be right next time."""


@dataclass(frozen=True)
class Web:
    """Makes requests under the settings `retries`, `retry_wait` and `timeout`."""

    retries: int
    retry_wait: float
    timeout: float

    def persist(
        self, url: str, attempt: Callable[[], Result], progress: Callable[[], int] = lambda: 0
    ) -> Result:
        """Repeat `attempt` until it works. A new highest `progress` starts the count again.

        `Retry` counts and waits. It is not mounted on a session, where it would miss a body that
        is cut short, an error page with HTTP 200, and the requests that GDAL makes.
        """
        # Retry does not wait after the first failure that it counts, so count one in advance.
        retry = fresh = Retry(
            total=self.retries + 1,
            backoff_factor=self.retry_wait / 2,
            backoff_max=LONGEST_WAIT,
            retry_after_max=LONGEST_WAIT,
        ).increment()
        address, best = url.partition("?")[0], progress()  # The query may hold a token.
        while True:
            try:
                return attempt()
            except (requests.RequestException, BadReplyError) as error:
                cause, transient = _diagnose(error)
                reply = error.response if isinstance(error, requests.HTTPError) else None
            if not transient:
                raise StargeoError(f"{address} failed ({cause}): check the address")
            try:
                retry = fresh if progress() > best else retry.increment()
            except MaxRetryError:
                raise StargeoError(
                    f"{address} failed {self.retries + 1} time(s) ({cause}): check the connection "
                    "and run the command again, which keeps what has arrived"
                ) from None
            best = max(best, progress())
            log.warning("%s failed (%s); trying again", address, cause)
            try:
                retry.sleep(None if reply is None else reply.raw)
            except InvalidHeader:  # The server's Retry-After is neither seconds nor a date.
                retry.sleep()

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


def _diagnose(error: Exception) -> tuple[str, bool]:
    """Return the cause in a few words, and whether another try may succeed."""
    if isinstance(error, requests.HTTPError) and (reply := error.response) is not None:
        return f"HTTP {reply.status_code}", reply.status_code in TRANSIENT
    if isinstance(error, BadReplyError):
        return str(error), True
    if isinstance(error, requests.JSONDecodeError):
        return "the reply is not JSON", True
    # requests marks addresses that can never work as ValueErrors.
    return type(error).__name__, not isinstance(error, ValueError)

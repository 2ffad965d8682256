"""A loopback server that answers as a STAC API, a file store and the CDL service do."""

import json
import threading
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from stargeo.config import compose
from stargeo.fetch.download import Download


class Server(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root, self.url = root, f"http://127.0.0.1:{self.server_port}"
        self.items, self.log = [], []
        self.faults = {}  # end of a path -> what goes wrong with its next requests, in turn
        self.fault_headers = {}  # sent with each fault that is an HTTP status
        self.paging, self.ranges, self.token = "POST", True, None

    def overrides(self, folder):
        """Point every address of star-fetch here."""
        return [
            f"folder={folder}",
            f"stac_url={self.url}/v1",
            f"cdl_clip_url={self.url}/GetCDLFile",
            f"cdl_national_url={self.url}/files",
            "year=2018",
            "retry_wait=0",
            "timeout=10",
            "bands=[B04]",
        ]

    def fetch(self, folder, *overrides):
        settings = compose(*self.overrides(folder), *overrides, name="fetch")
        return Download(**settings).run("star-fetch again")

    def requests_for(self, ending):
        return [entry for entry in self.log if entry["path"].endswith(ending)]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        """Keep quiet."""

    def do_POST(self):
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self):
        self.answer({k: v[0] for k, v in parse_qs(urlsplit(self.path).query).items()})

    def answer(self, query):
        server, path = self.server, urlsplit(self.path).path
        server.log.append({"path": path, "query": query, "range": self.headers["Range"]})
        due = [faults for end, faults in server.faults.items() if path.endswith(end) and faults]
        self.fault = due[0].pop(0) if due else None
        if isinstance(self.fault, int):
            self.send(b"", self.fault, server.fault_headers)
        elif self.fault == "error page":
            self.send(b"<html>Down for maintenance</html>")
        elif path == "/v1/search":
            self.search(json.loads(query["state"]) if "state" in query else query)
        elif path == "/token":
            self.send(json.dumps({"token": f"sig={server.token}"}).encode())
        elif path == "/GetCDLFile":
            self.send(
                '<ns1:GetCDLFileResponse xmlns:ns1="http://cropscape.csiss.gmu.edu/CDLService/">'
                f"<returnURL>{server.url}/files/clip.tif</returnURL></ns1:GetCDLFileResponse>".encode()
            )
        elif query.get("sig") != server.token:
            self.send(b"", 403)
        else:
            self.file(server.root / path.removeprefix("/files/"))

    def search(self, query):
        first, last = query["datetime"].split("/")
        items = [i for i in self.server.items if first <= i["properties"]["datetime"] <= last]
        for key, condition in query.get("query", {}).items():
            items = [item for item in items if item["properties"].get(key) == condition["eq"]]
        if box := query.get("bbox"):
            meets = lambda b: b[0] < box[2] and box[0] < b[2] and b[1] < box[3] and box[1] < b[3]  # noqa: E731
            items = [item for item in items if meets(item["bbox"])]
        start = query.get("next", 0)
        page = json.dumps(items[start : start + 2])
        page = json.loads(page.replace('"href": "', f'"href": "{self.server.url}/files/'))
        url, following = f"{self.server.url}/v1/search", {"next": start + 2}
        link = {
            "POST": {"href": url, "method": "POST", "body": query | following, "merge": False},
            "merge": {"href": url, "method": "POST", "body": following, "merge": True},
            "GET": {"href": f"{url}?state={json.dumps(query | following)}"},
            "circle": {"href": url, "method": "POST", "body": query},
        }[self.server.paging]
        links = [{"rel": "next", **link}] if start + 2 < len(items) else []
        self.send(json.dumps({"features": page, "links": links}).encode())

    def file(self, path):
        if not path.is_file():
            return self.send(b"", 404)
        content = path.read_bytes()
        headers = {"ETag": f'"{zlib.crc32(content)}"'}
        wanted = self.headers["Range"] if self.server.ranges else None
        if not wanted or self.headers["If-Range"] not in (None, headers["ETag"]):
            return self.send(content, 200, headers)
        first, last = wanted.removeprefix("bytes=").split("-")
        first, last = int(first), min(int(last or len(content)), len(content) - 1)
        if first >= len(content):
            return self.send(b"", 416)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(content)}"
        return self.send(content[first : last + 1], 206, headers)

    def send(self, content, status=200, headers=None):
        self.send_response(status)
        if self.fault != "silent cut":
            self.send_header("Content-Length", len(content))
        for header in (headers or {}).items():
            self.send_header(*header)
        self.end_headers()
        cut = self.fault in ("cut", "silent cut")
        with suppress(ConnectionError):
            self.wfile.write(content[: len(content) // 2] if cut else content)


@contextmanager
def serving(root):
    with Server(root) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()

"""A scheduled job on a simulated account, and a loopback server that takes its messages."""

import json
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ddbdiag import cron_pass
from ddbdiag.simulator.spec import FOREVER
from ddbdiag.watch.run import PassOptions
from tests.simulator import Cloud, LaneSpec, Surge, TableSpec
from tests.support import NOW, signed_in

SECRET = "s3cr3t-T0KEN"
TOPIC = "arn:aws:sns:us-east-1:111122223333:on-call"
PAGERDUTY_KEY = "0123456789abcdef0123456789abcdef"


def capped(name="orders", start=-20, end=FOREVER, **fields):
    """Critically throttled by its own maximum."""
    return TableSpec(name, write=LaneSpec(100, (Surge(400, start, end),), maximum=200), on_demand=True, **fields)


def quiet(count):
    return [TableSpec(f"quiet-{number}", read=LaneSpec(5), on_demand=True) for number in range(count)]


def is_search(call):
    return call.name == "GetMetricData" and "Expression" in call.params["MetricDataQueries"][0]


PAGERDUTY = f"pagerduty:{PAGERDUTY_KEY}"
IN_S3 = {"state": "s3://ops/state", "publish": "s3://ops/pages", "options": PassOptions(local_pages=False)}


def open_alerts(events):
    """What PagerDuty holds after these events: the last trigger under each key that is not resolved."""
    last = {event["dedup_key"]: event for event in events}
    return {key: event for key, event in last.items() if event["event_action"] == "trigger"}


def new_container(monkeypatch):
    """Nothing that earlier passes left in the temporary folder is there."""
    monkeypatch.setenv("TMPDIR", tempfile.mkdtemp(dir=Path.cwd()))


def actions(inbox):
    return [(event["event_action"], event["dedup_key"]) for event in inbox.take("pagerduty")]


class Inbox:
    """`refused` and `moved` hold the first parts of paths that answer 500 and 301.

    `heard` runs before a request is answered.
    """

    def __init__(self):
        self.host, self.received, self.refused, self.moved, self.heard = "", [], set(), set(), lambda: None

    def url(self, name, scheme="json"):
        return f"{scheme}://{self.host}/{name}/{SECRET}"

    def take(self, name):
        taken = [body for path, body in self.received if path == name]
        self.received = [(path, body) for path, body in self.received if path != name]
        return taken

    def titles(self, name="chat"):
        return [body["title"] for body in self.take(name)]

    def labels(self, name="chat"):
        return [title.partition(":")[0] for title in self.titles(name)]


@contextmanager
def listening():
    inbox = Inbox()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, name = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.path.split("/")[1]
            status = 500 if name in inbox.refused else 301 if name in inbox.moved else 200
            if status == 200:
                inbox.received.append((name, json.loads(body or "null")))
            inbox.heard()
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        inbox.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield inbox
        finally:
            server.shutdown()


class Job:
    """It searches between sweeps, as on a large account. `settings` are the keyword arguments of `cron_pass`."""

    def __init__(self, inbox, troubled, out="out", **settings):
        self.cloud, self.out = Cloud(NOW, [*troubled, *quiet(10)]), Path(out)
        self.cloud.buckets["ops"] = {}
        endpoint = inbox.url("pagerduty", "http")
        self.settings = {"notify": [inbox.url("chat")], "pagerduty_url": endpoint, "always_sweep_series": 0} | settings

    def run(self, after=0, **this_once):
        self.cloud.advance(after)
        self.cloud.calls.clear()
        self.cloud.billed_metrics = 0
        with signed_in(self.cloud) as signed:
            return cron_pass(session=self.adapt(signed), out=self.out, **self.settings | this_once)

    def adapt(self, session):
        return session

    def heal(self):
        self.cloud.hook = lambda _, answer: answer()

    def files(self):
        return {str(path.relative_to(self.out)): path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

    def index(self):
        return (self.out / "index.html").read_text()

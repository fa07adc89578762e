"""Serves a simulated cloud over HTTP on 127.0.0.1, for child processes."""

import os
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.simulator import AwsError

RECENT_SLOTS_A_SECOND = 180_000
OLDER_SLOTS_A_SECOND = 396_000


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def datapoint_quota(cloud):
    """A meter that throttles as CloudWatch does: each account and Region has a second's worth of slots in hand."""
    buckets = {}

    def meter(call, slots):
        recent = cloud.now - call.params["StartTime"] <= 3 * 3600
        rate = RECENT_SLOTS_A_SECOND if recent else OLDER_SLOTS_A_SECOND
        key, now = (call.account, call.region, recent), time.monotonic()
        left, then = buckets.get(key, (rate, now))
        left = min(rate, left + rate * (now - then))
        if slots > left:
            raise AwsError("Throttling", "Rate exceeded")
        buckets[key] = left - slots, now

    return meter


@contextmanager
def serve(cloud, latency=0.0, quota=False):
    """Yields the whole environment for a child process. Each reply waits `latency` seconds."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            time.sleep(latency)
            status, headers, content = cloud.respond(dict(self.headers), body, self.command, self.path)
            self.send_response_only(status)  # the Date header is the cloud's
            for name, value in {"Content-Length": len(content), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_PUT = do_HEAD = do_DELETE = do_POST

        def log_message(self, *_):
            pass

    meter = cloud.meter
    if quota:
        cloud.meter = datapoint_quota(cloud)
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AWS_") and not name.lower().endswith("_proxy")
    }
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield inherited | {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
                "AWS_ACCESS_KEY_ID": "testing",
                "AWS_SECRET_ACCESS_KEY": "testing",
                "AWS_DEFAULT_REGION": cloud.region,
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_CONFIG_FILE": os.devnull,
                "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            }
        finally:
            server.shutdown()
            cloud.meter = meter

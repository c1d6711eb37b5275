"""The application of the tests on real nodes. Its first argument says how it behaves.

serve    GET / gives its VERSION and pod; GET and PUT /file use its volume; POST /admit is an admission webhook.
migrate  asks the address in ASK which version serves, and ends with that as its termination message.
crash    exits at once.
hog      takes memory until it is killed.
"""

import base64
import json
import os
import signal
import socket
import ssl
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FILE, SETTINGS, TLS = Path("/data/file"), Path("/settings/greeting"), Path("/tls")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/file":
            self.answer(FILE.read_text() if FILE.exists() else "")
        else:
            # Read for each request, so that a ConfigMap which goes too early shows.
            greeting = SETTINGS.read_text() if SETTINGS.parent.exists() else ""
            self.answer({"version": os.environ["VERSION"], "pod": socket.gethostname(), "greeting": greeting})

    def do_PUT(self):
        FILE.write_bytes(self.body())
        self.answer("saved")

    def do_POST(self):
        review = json.loads(self.body())
        patch = json.dumps([{"op": "add", "path": "/spec/admitted", "value": True}]).encode()
        verdict = {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(patch).decode()}
        self.answer(review | {"response": verdict | {"uid": review.pop("request")["uid"]}})

    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def answer(self, value):
        data = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def serve():
    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("", 8080), Handler)
    if TLS.exists():
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(TLS / "tls.crt", TLS / "tls.key")
        server.socket = context.wrap_socket(server.socket, server_side=True)
    # As any server on Kubernetes must, it goes on serving until its clients have heard that it is leaving.
    signal.signal(signal.SIGTERM, lambda *_: threading.Timer(3, server.shutdown).start())
    server.serve_forever()


def migrate():
    time.sleep(3)
    with urllib.request.urlopen(os.environ["ASK"], timeout=10) as reply:
        Path("/dev/termination-log").write_text(json.load(reply)["version"])


def crash():
    sys.exit("no database at this address")


def hog():
    held = []
    while True:
        held.append(b"x" * 2**23)


if __name__ == "__main__":
    {"serve": serve, "migrate": migrate, "crash": crash, "hog": hog}[sys.argv[1]]()

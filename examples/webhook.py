"""A receiver for `pfse notify` that prints each message. Run it as: python webhook.py PORT"""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        record = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        print(f"RECEIVED {record['kind']}: {record['summary']!r}", flush=True)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        """The line above is enough."""


HTTPServer(("127.0.0.1", int(sys.argv[1])), Webhook).serve_forever()

"""Appends each request that Standard Webhooks' own verifier accepts to a file: webhook.py PORT SECRET FILE."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

from standardwebhooks.webhooks import Webhook


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        event = Webhook(sys.argv[2]).verify(body, dict(self.headers))
        with open(sys.argv[3], "a") as events:
            print(json.dumps(event), file=events)
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("listening", file=sys.stderr, flush=True)
server.serve_forever()

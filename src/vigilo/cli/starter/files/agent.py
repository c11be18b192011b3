"""A small agent to test. Vigilo posts each case as JSON, and reads the JSON that comes back."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8100
GOOD = {"love", "good", "great", "excellent", "happy"}
BAD = {"hate", "bad", "broken", "rude", "terrible"}


def sentiment(message: str) -> str:
    score, sign = 0, 1
    for word in re.findall(r"[a-z']+", message.lower()):
        score += sign * ((word in GOOD) - (word in BAD))
        sign = -1 if word in ("not", "never") else 1
    return "positive" if score > 0 else "negative" if score < 0 else "neutral"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = json.dumps({"label": sentiment(request["input"]["user_message"])}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", PORT), Handler).serve_forever()

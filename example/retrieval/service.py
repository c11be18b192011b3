"""A library's help desk: it ranks its pages against a question, and answers with the sentence that fits best."""

import json
import math
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PAGES = {
    "loans": "You can borrow up to 12 books at a time. A loan lasts 21 days.",
    "renewals": "You can renew a loan twice, online or at the desk. A book that is reserved cannot be renewed.",
    "fines": "The fine for a late book is 20 cents a day. Children pay no fines.",
    "lost-items": "A lost book is charged at its list price. A lost card is replaced for 3 euros.",
    "hours": "We are open from 9 to 19 on weekdays. On Saturday we close at 14.",
    "rooms": "Study rooms hold six people. Reserve a study room online, for up to 2 hours.",
    "printing": "Printing costs 10 cents a page. Scanning is free.",
}
COMMON = {"a", "at", "can", "do", "does", "for", "how", "i", "is", "it", "my", "on", "the", "to", "what", "you"}


def terms(text: str) -> set[str]:
    return {re.sub(r"(ing|ed|s)$", "", word) for word in re.findall(r"\w+", text.lower()) if word not in COMMON}


def relevance(question: str, text: str) -> float:
    """Each shared term counts, and the rarer it is the more."""
    shared = terms(question) & terms(text)
    return sum(math.log(1 + len(PAGES) / sum(term in terms(page) for page in PAGES.values())) for term in shared)


def search(question: str, limit: int) -> dict[str, Any]:
    scores = {slug: relevance(question, page) for slug, page in PAGES.items()}
    best = sorted(filter(scores.get, scores), key=lambda slug: -scores[slug])[:limit]
    sentences = [sentence for slug in best for sentence in re.split(r"(?<=\.) ", PAGES[slug])]
    return {
        "answer": {"summary": max(sentences, key=lambda each: relevance(question, each), default="Please ask us.")},
        "hits": [{"page": {"slug": slug}, "passage": PAGES[slug], "score": scores[slug]} for slug in best],
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(search(request["query"]["text"], request["limit"])).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer.request_queue_size = 128
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8766), Handler).serve_forever()

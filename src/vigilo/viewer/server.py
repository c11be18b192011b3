"""The viewer's web server: it is for this machine alone, and changes nothing but labels."""

import asyncio
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

from aiohttp import web
from aiohttp.typedefs import Handler

from vigilo.loading.labels import checked_reviewer
from vigilo.model.errors import InputError, Problem, RunError
from vigilo.model.review import MAX_NOTE_CHARS, MAX_REVIEWER_CHARS, label_by
from vigilo.report import case_summary
from vigilo.report.html.rendering import Assets, environment
from vigilo.store.engine.database import NoStoreError, Store
from vigilo.viewer.addresses import address, review_address
from vigilo.viewer.compare_page import compare_page
from vigilo.viewer.comparisons import ComparisonCache
from vigilo.viewer.pages import NotFoundError, TemplateResponse
from vigilo.viewer.review_forms import give_label, start_review
from vigilo.viewer.review_pages import labelling_page, results_page, start_page
from vigilo.viewer.run_index import RunIndex
from vigilo.viewer.run_pages import case_page, run_page
from vigilo.viewer.runs_page import runs_page
from vigilo.viewer.variants_page import variants_page

LOOPBACK = "127.0.0.1"

_HERE = Path(__file__).parent
_ASSETS = ("viewer.css", "review.css", "live.js", "review.js")
# A label may have slashes in it, so a run's own page is what no other page's address matches.
_RUN = "/runs/{run:.+}"
_RUN_ALONE = "/runs/{run:(?!.*/cases/[0-9]+(/label)?$).+}"
_CASE = _RUN + "/cases/{position:[0-9]{1,9}}"
# Only an id has these pages, since a label such as `code/review` must still name its run.
_REVIEW = "/runs/{run:latest|[0-9a-f-]{36}}/review"
_REVIEWER_COOKIE = "vigilo_reviewer"
_A_YEAR_SECS = 365 * 24 * 3600
_OWN_NAMES = (LOOPBACK, "localhost")
_ONLY_READS = Problem("the viewer only reads", "To label cases, start it with `vigilo view --review`.")
_NO_FORM = Problem("this address takes no such request")


def serve(store: Store, port: int, announce: Callable[[str], None], *, review: bool = False) -> None:
    """Serves until the process is interrupted. `announce` gets the address once it answers."""
    # A first run may yet create the store. Any other fault in it is better told now than on every page.
    with suppress(NoStoreError):
        store.open(create=False)
    with _listen(port) as listener, closing(ComparisonCache(store)) as comparisons:
        asyncio.run(_serve(application(store, comparisons, review=review), listener, announce))


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        message = f"the viewer cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}"
        raise InputError(Problem(message, "Give another with `--port`; 0 takes any free one.")) from None


async def _serve(app: web.Application, listener: socket.socket, announce: Callable[[str], None]) -> None:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        announce(f"http://{LOOPBACK}:{listener.getsockname()[1]}/")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()


def application(store: Store, comparisons: ComparisonCache, *, review: bool = False) -> web.Application:
    store.follow_path()
    site, index = _Site(store, review), RunIndex(store)
    app = web.Application(middlewares=[site.guard])
    app.router.add_get("/", site.handler(partial(runs_page, index=index)))
    app.router.add_get(_REVIEW, site.handler(start_page, takes_reviewer=True))
    app.router.add_get(_REVIEW + "/results", site.handler(results_page, takes_reviewer=True))
    app.router.add_get(_REVIEW + "/{position:[0-9]{1,9}}", site.handler(labelling_page, takes_reviewer=True))
    app.router.add_post(_REVIEW, site.form(start_review))
    app.router.add_post(_CASE + "/label", site.form(give_label))
    app.router.add_get(_RUN_ALONE, site.handler(run_page))
    app.router.add_get(_CASE, site.handler(partial(case_page, comparisons=comparisons)))
    app.router.add_get("/compare", site.handler(partial(compare_page, comparisons=comparisons, index=index)))
    app.router.add_get("/variants", site.handler(partial(variants_page, comparisons=comparisons)))
    return app


class _Site:
    def __init__(self, store: Store, may_change: bool) -> None:
        self._store, self._may_change = store, may_change
        assets = Assets.shared_and(*(_HERE / "assets" / name for name in _ASSETS))
        self._templates = environment(_HERE / "templates")
        self._templates.globals.update(assets=assets, address=address, review_address=review_address)
        self._templates.globals.update(may_change=may_change, case_summary=case_summary, label_by=label_by)
        self._templates.globals.update(max_note_chars=MAX_NOTE_CHARS, max_reviewer_chars=MAX_REVIEWER_CHARS)
        # They are compiled now, so that the first page is as quick as the rest.
        for name in self._templates.list_templates():
            self._templates.get_template(name)
        policy = assets.policy("connect-src 'self'", "form-action 'self'", "frame-ancestors 'none'")
        self._headers = {
            "Content-Security-Policy": policy,
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            # With `no-referrer`, a browser would not say where a form came from.
            "Referrer-Policy": "same-origin",
            "Cache-Control": "no-store",
        }

    @web.middleware
    async def guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # Any site can point a name of its own at loopback. The port is free, since a tunnel may change it.
        if request.headers.get("Host", "").lower().rsplit(":", 1)[0] not in _OWN_NAMES:
            return self._refuse(403, [Problem("the viewer answers only to this machine", "Open it at localhost.")])
        try:
            return await handler(request)
        except web.HTTPMethodNotAllowed:
            refusal = self._refuse(405, [_NO_FORM if self._may_change else _ONLY_READS])
            refusal.headers["Allow"] = "GET, HEAD"
            return refusal
        except web.HTTPNotFound:
            return self._refuse(404, [Problem("there is no page at this address")])
        except InputError as error:
            return self._refuse(404 if isinstance(error, NotFoundError | NoStoreError) else 400, error.problems)
        except RunError as error:
            return self._refuse(503, [Problem(str(error))])

    def handler(self, make: Callable[..., TemplateResponse], *, takes_reviewer: bool = False) -> Handler:
        """With `takes_reviewer`, the page's function is also told who is reviewing."""

        async def handle(request: web.Request) -> web.Response:
            reviewer = unquote(request.cookies.get(_REVIEWER_COOKIE, "")) or None
            more = {**request.match_info, **({"reviewer": reviewer} if takes_reviewer else {})}
            return await asyncio.to_thread(lambda: self._respond(make(self._store, request.query, **more), reviewer))

        return handle

    def form(self, change: Callable[..., str]) -> Handler:
        """`change` stores what a form sent, and gives the address to show next."""

        async def handle(request: web.Request) -> web.Response:
            if not self._may_change:
                raise web.HTTPMethodNotAllowed(request.method, ["GET"])
            # Any site's form can post to loopback, but the browser names the site, and no page can change that.
            if request.headers.get("Origin") != f"http://{request.host}":
                return self._refuse(403, [Problem("the viewer takes changes only from its own pages")])
            fields = {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
            if not (reviewer := checked_reviewer(fields.get("reviewer", ""))):
                raise InputError(Problem("the form has no reviewer", "Go back, and give your name."))
            location = await asyncio.to_thread(change, self._store, fields, reviewer, **request.match_info)
            response = web.Response(status=303, headers=self._headers | {"Location": location})
            response.set_cookie(_REVIEWER_COOKIE, quote(reviewer), max_age=_A_YEAR_SECS, httponly=True, samesite="Lax")
            return response

        return handle

    def _refuse(self, status: int, problems: Sequence[Problem]) -> web.Response:
        return self._respond(TemplateResponse("refusal.html", {"problems": problems}, status))

    def _respond(self, page: TemplateResponse, reviewer: str | None = None) -> web.Response:
        html = self._templates.get_template(page.template).render(
            page.values, own_address=page.address, reviewer=reviewer
        )
        return web.Response(text=html, status=page.status, content_type="text/html", headers=self._headers)

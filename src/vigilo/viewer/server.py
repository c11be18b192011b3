"""The viewer's web server: read-only, and for this machine alone."""

import asyncio
import os
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from vigilo.model.errors import InputError, Problem, RunError
from vigilo.report.html.rendering import Assets, environment
from vigilo.store.engine.database import NoStoreError, Store
from vigilo.viewer.addresses import address
from vigilo.viewer.compare_page import compare_page
from vigilo.viewer.comparisons import ComparisonCache
from vigilo.viewer.pages import NotFoundError, TemplateResponse
from vigilo.viewer.run_index import RunIndex
from vigilo.viewer.run_pages import case_page, run_page
from vigilo.viewer.runs_page import runs_page
from vigilo.viewer.variants_page import variants_page

LOOPBACK = "127.0.0.1"

_HERE = Path(__file__).parent
# A label may have slashes in it.
_RUN = "{run:(?!.*/cases/[0-9]+$).+}"
_OWN_NAMES = (LOOPBACK, "localhost")


def serve(store: Store, port: int, announce: Callable[[str], None]) -> None:
    """Until the process is interrupted. `announce` gets the address once it answers."""
    # A first run may yet create the store. Any other fault in it is better told now than on every page.
    with suppress(NoStoreError):
        store.open(create=False)
    with _listen(port) as listener, closing(ComparisonCache(store)) as comparisons:
        asyncio.run(_serve(application(store, comparisons), listener, announce))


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


def application(store: Store, comparisons: ComparisonCache) -> web.Application:
    store.follow_path()
    site, index = _Site(store), RunIndex(store)
    app = web.Application(middlewares=[site.guard])
    app.router.add_get("/", site.handler(partial(runs_page, index=index)))
    app.router.add_get(f"/runs/{_RUN}", site.handler(run_page))
    case = "/runs/{run:.+}/cases/{position:[0-9]{1,9}}"
    app.router.add_get(case, site.handler(partial(case_page, comparisons=comparisons)))
    app.router.add_get("/compare", site.handler(partial(compare_page, comparisons=comparisons, index=index)))
    app.router.add_get("/variants", site.handler(partial(variants_page, comparisons=comparisons)))
    return app


class _Site:
    def __init__(self, store: Store) -> None:
        self._store = store
        assets = Assets.shared_and(_HERE / "assets" / "viewer.css", _HERE / "assets" / "live.js")
        self._templates = environment(_HERE / "templates")
        self._templates.globals.update(assets=assets, address=address)
        # Compiled now, so that the first page is as quick as the rest.
        for name in self._templates.list_templates():
            self._templates.get_template(name)
        policy = assets.policy("connect-src 'self'", "form-action 'self'", "frame-ancestors 'none'")
        self._headers = {
            "Content-Security-Policy": policy,
            "Cross-Origin-Resource-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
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
            refusal = self._refuse(405, [Problem("the viewer only reads")])
            refusal.headers["Allow"] = "GET, HEAD"
            return refusal
        except web.HTTPNotFound:
            return self._refuse(404, [Problem("there is no page at this address")])
        except InputError as error:
            return self._refuse(404 if isinstance(error, NotFoundError | NoStoreError) else 400, error.problems)
        except RunError as error:
            return self._refuse(503, [Problem(str(error))])

    def handler(self, make: Callable[..., TemplateResponse]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(
                lambda: self._respond(make(self._store, request.query, **request.match_info))
            )

        return handle

    def _refuse(self, status: int, problems: Sequence[Problem]) -> web.Response:
        return self._respond(TemplateResponse("refusal.html", {"problems": problems}, status))

    def _respond(self, page: TemplateResponse) -> web.Response:
        html = self._templates.get_template(page.template).render(page.values, own_address=page.address)
        return web.Response(text=html, status=page.status, content_type="text/html", headers=self._headers)

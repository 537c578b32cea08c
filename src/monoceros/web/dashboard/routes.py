"""The dashboard's routes. Each reads its query, and takes its answer from a rationed view."""

import asyncio
from functools import partial

from aiohttp import web

from monoceros.engine.state import State
from monoceros.runtime import Scheduler
from monoceros.web.dashboard import applications, configuration, nodes, queues
from monoceros.web.dashboard.application import application_details
from monoceros.web.dashboard.files import Files
from monoceros.web.dashboard.nodes import Survey
from monoceros.web.dashboard.overview import overview
from monoceros.web.dashboard.paging import read_choice, read_count, read_window
from monoceros.web.dashboard.rationing import Views
from monoceros.web.dashboard.trends import KEPT_MINUTES, Trends
from monoceros.web.health import Health
from monoceros.web.replies import Refusal, read_body, send_json


class DashboardRoutes:
    def __init__(self, scheduler: Scheduler, trends: Trends, health: Health) -> None:
        self._scheduler = scheduler
        self._trends = trends
        self._health = health
        self._views = Views()
        self._previewing = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        files = Files()
        return [
            web.get("/", files.serve),
            web.get("/ui/{name:.+}", files.serve),
            web.get("/api/v1/overview", self._overview),
            web.get("/api/v1/history", self._history),
            web.get("/api/v1/queues", self._queues),
            web.get("/api/v1/queues/{path:.+}", self._queue),
            web.get("/api/v1/applications", self._applications),
            web.get("/api/v1/applications/{id:.+}", self._application),
            web.get("/api/v1/nodes", self._nodes),
            web.get("/api/v1/nodes/{name}", self._node),
            web.get("/api/v1/nodemap", self._node_map),
            web.get("/api/v1/configuration", self._configuration),
            web.post("/api/v1/configuration/preview", self._preview),
        ]

    @property
    def _state(self) -> State:
        return self._scheduler.engine.state

    async def _overview(self, request: web.Request) -> web.StreamResponse:
        findings = self._health.findings
        build = partial(overview, self._scheduler, self._trends, findings)
        view = await self._views.get("overview", build)
        return await send_json(request, view | {"now_ms": self._scheduler.clock.now_ms()})

    async def _history(self, request: web.Request) -> web.StreamResponse:
        minutes = min(read_count(request.query, "minutes", KEPT_MINUTES), KEPT_MINUTES)
        return await send_json(request, self._trends.series(minutes))

    async def _queues(self, request: web.Request) -> web.StreamResponse:
        window = read_window(request.query)
        build = partial(queues.list_queues, self._state, window)
        page = await self._views.get(("queues", window), build)
        return await send_json(request, page.reply(partial(queues.describe_queue, self._state)))

    async def _queue(self, request: web.Request) -> web.StreamResponse:
        path = request.match_info["path"]
        queue = self._state.queues.by_path.get(path.lower())
        if queue is None:
            raise Refusal(404, f"the scheduler knows no queue {path!r}")
        build = partial(queues.queue_details, self._state, queue)
        return await send_json(request, await self._views.get(queue, build))

    async def _applications(self, request: web.Request) -> web.StreamResponse:
        asked = applications.read_filter(request.query), read_window(request.query)
        build = partial(applications.list_applications, self._state, *asked)
        page = await self._views.get(("applications", asked), build)
        return await send_json(request, page.reply(applications.describe_application))

    async def _application(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        asked = request.match_info["id"], query.get("namespace", ""), read_window(query)
        build = partial(application_details, self._state, *asked)
        return await send_json(request, await self._views.get(("application", asked), build))

    async def _nodes(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        only = read_choice(query, "only", nodes.FILTERS)
        asked = only, read_choice(query, "sort", nodes.ORDERS), read_window(query)
        build = partial(nodes.list_nodes, await self._survey(), *asked)
        page = await self._views.get(("nodes", asked), build)
        return await send_json(request, page.reply(nodes.describe_node))

    async def _node_map(self, request: web.Request) -> web.StreamResponse:
        query = request.query
        only = read_choice(query, "only", nodes.FILTERS)
        asked = query.get("resource", ""), only, read_window(query)
        build = partial(nodes.node_map, await self._survey(), *asked)
        return await send_json(request, await self._views.get(("map", asked), build))

    async def _node(self, request: web.Request) -> web.StreamResponse:
        asked = request.match_info["name"], read_window(request.query)
        build = partial(nodes.node_details, self._state, *asked)
        return await send_json(request, await self._views.get(("node", asked), build))

    async def _configuration(self, request: web.Request) -> web.StreamResponse:
        return await send_json(request, configuration.active_configuration(self._scheduler))

    async def _preview(self, request: web.Request) -> web.StreamResponse:
        data = await read_body(request.clone(client_max_size=configuration.MAX_PREVIEW_BYTES))
        async with self._previewing:
            verdict = await configuration.preview(self._scheduler, data)
        return await send_json(request, verdict)

    async def _survey(self) -> Survey:
        return await self._views.get("survey", partial(nodes.survey_nodes, self._state))

"""The dashboard's routes."""

from aiohttp import web

from monoceros.runtime import Scheduler


def add_routes(app: web.Application, scheduler: Scheduler) -> None:
    async def index(_: web.Request) -> web.Response:
        return web.Response(text=f"Monoceros ({scheduler.role})")

    app.router.add_get("/", index)

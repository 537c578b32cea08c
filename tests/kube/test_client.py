"""The client against a scripted loopback server, for replies that a real one rarely sends."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from monoceros.kube.client import connect
from monoceros.kube.errors import ApiError
from monoceros.sandbox import free_port
from tests.support.kubeconfigs import kubeconfig

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n{}"
CLOSE = b"close"


@asynccontextmanager
async def scripted(tmp_path, *replies, proxied=False):
    """A client, and the heads of its requests by connection. A reply may end in CLOSE."""
    script, connections = list(replies), []

    async def serve(reader, writer):
        heads = []
        connections.append(heads)
        while script and (head := await reader.read(2**16)):
            heads.append(head.decode())
            reply = script.pop(0)
            writer.write(reply.removesuffix(CLOSE))
            if reply.endswith(CLOSE):
                break
        else:
            await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        extra = {"proxy-url": url} if proxied else {}
        path = kubeconfig(tmp_path / "config", {"token": "t"}, f"{url}/prefix", **extra)
        async with connect(path) as client:
            yield client, connections


async def failure(call):
    with pytest.raises(ApiError) as caught:
        await call
    return caught.value


def test_every_framing_of_a_reply_is_read_on_one_connection(tmp_path):
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n"
    hinted = b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK
    unframed = b"HTTP/1.0 200 OK\r\n\r\n{}" + CLOSE

    async def story():
        async with scripted(tmp_path, OK, chunked, hinted, unframed) as (client, connections):
            for _ in range(4):
                assert await client.get("/a b\r\nX: y") == {}
            [heads] = connections
            assert heads[0].startswith("GET /prefix/a%20b%0D%0AX:%20y HTTP/1.1\r\n")

    asyncio.run(story())


@pytest.mark.parametrize("reply", [CLOSE, OK[:-1] + CLOSE, b"not HTTP", b""])
def test_a_write_without_a_whole_reply_is_uncertain_and_never_repeated(tmp_path, reply):
    async def story():
        async with scripted(tmp_path, OK, reply, OK) as (client, connections):
            await client.get("/")
            error = await failure(client.request("POST", "/", {}, timeout_s=0.3))
            assert error.uncertain
            assert len(connections) == 1

    asyncio.run(story())


def test_a_read_outlives_a_connection_that_was_closed_while_idle(tmp_path):
    async def story():
        async with scripted(tmp_path, OK, CLOSE, OK) as (client, connections):
            assert await client.get("/") == await client.get("/") == {}
            assert len(connections) == 2

    asyncio.run(story())


@pytest.mark.parametrize("proxied", [False, True])
def test_throttling_is_certain_and_says_how_long_to_wait(tmp_path, proxied):
    throttled = b"HTTP/1.1 429 Too Many\r\nRetry-After: 3\r\nContent-Length: 4\r\n\r\nslow"

    async def story():
        async with scripted(tmp_path, throttled, proxied=proxied) as (client, connections):
            error = await failure(client.create("/", {}))
            assert (error.message, error.retry_after_s, error.uncertain) == ("slow", 3, False)
            assert connections[0][0].startswith("POST http://" if proxied else "POST /prefix/")

    asyncio.run(story())


def test_a_write_that_found_no_server_certainly_did_not_land(tmp_path):
    path = kubeconfig(tmp_path / "config", {}, f"http://127.0.0.1:{free_port()}")

    async def story():
        async with connect(path) as client:
            error = await failure(client.create("/", {}))
            assert error.transient and not error.uncertain

    asyncio.run(story())


STREAM = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n2\r\nb\n\r\n"


async def follow(client, heard, silence_s=60):
    async with client.stream("/", {}, silence_s) as chunks:
        async for chunk in chunks:
            heard += chunk


@pytest.mark.parametrize("reply", [STREAM + b"0\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\na\nb\n" + CLOSE])
def test_a_stream_is_read_to_its_end(tmp_path, reply):
    async def story():
        async with scripted(tmp_path, reply) as (client, _):
            await follow(client, heard := bytearray())
            assert heard == b"a\nb\n"

    asyncio.run(story())


@pytest.mark.parametrize(
    ("ending", "cause"), [(CLOSE, "was closed"), (b"garbage", "not HTTP"), (b"", "timed out")]
)
def test_a_stream_that_breaks_gives_what_came_and_then_fails(tmp_path, ending, cause):
    async def story():
        async with scripted(tmp_path, STREAM + ending) as (client, _):
            error = await failure(follow(client, heard := bytearray(), 60 if ending else 1))
            assert heard == b"a\nb\n"
            assert error.transient and cause in error.message

    asyncio.run(story())


def test_a_refused_stream_says_why(tmp_path):
    async def story():
        refusal = b"HTTP/1.1 403 No\r\nContent-Length: 9\r\n\r\nforbidden"
        async with scripted(tmp_path, refusal) as (client, _):
            error = await failure(follow(client, bytearray()))
            assert (error.status, error.message) == (403, "forbidden")

    asyncio.run(story())

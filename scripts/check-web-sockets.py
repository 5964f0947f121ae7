"""The WebSocket client of check-web. Its arguments are talk or stay, the site's URL and its certificate."""

import asyncio
import random
import ssl
import sys

import websockets

action, site, certificate = sys.argv[1:]
tls = ssl.create_default_context(cafile=certificate) if site.startswith("https") else None
MAX_MESSAGE = 16 << 20


def connect(path, compression=None, **options):
    url = site.replace("http", "ws", 1) + path
    return websockets.connect(url, ssl=tls, compression=compression, max_size=None, **options)


def expect(what, got, want):
    if got != want:
        raise AssertionError(f"{what}: got {got!r:.80}, not {want!r:.80}")


async def expect_close(what, ws, code):
    await ws.wait_closed()
    expect(what, ws.close_code, code)


async def echoes(compression):
    async with connect("/ws", compression) as ws:
        expect("extensions", [e.name for e in ws.extensions], ["permessage-deflate"] if compression else [])
        noise = random.Random(1).randbytes(1 << 20)
        for message in "", "héllo ✓", b"\x00\xff", "words " * 20_000, noise, bytes(MAX_MESSAGE):
            await ws.send(message)
            expect("echo", await ws.recv(), message)
        await ws.send(["in ", "three ", "fragments"])
        expect("echo", await ws.recv(), "in three fragments")
        pong = await ws.ping(b"there?")
        await pong
        await ws.close(4321, "done")
        await expect_close("our own code", ws, 4321)

    async with connect("/ws", compression) as ws:
        try:
            await ws.send(bytes(MAX_MESSAGE + 1))
        except websockets.ConnectionClosed:
            pass  # The refusal may come before all is sent.
        await expect_close("too large", ws, 1009)

    async with connect("/ws", compression) as ws:
        await ws.write_frame(True, websockets.frames.OP_TEXT, b"\xff")
        await expect_close("not UTF-8", ws, 1007)


async def chats():
    async with connect("/chat") as plain, connect("/chat", "deflate") as compressed:
        for sender in compressed, plain:
            for message in "<b>hello</b>", b"\x00\xff", "words " * 20_000:
                await sender.send(message)
                for member in plain, compressed:
                    expect("chat", await member.recv(), message)


async def refuses_other_sites():
    async with connect("/chat", origin=site):
        pass
    status = 101
    try:
        await connect("/chat", origin="https://elsewhere.example")
    except websockets.InvalidStatusCode as refusal:
        status = refusal.status_code
    expect("another origin", status, 403)


async def talk():
    await echoes(None)
    await echoes("deflate")
    await chats()
    await refuses_other_sites()


async def stay():
    async with connect("/chat") as ws:
        print("joined", flush=True)
        await expect_close("the server stops", ws, 1001)
        print("going away", flush=True)


asyncio.run(asyncio.wait_for({"talk": talk, "stay": stay}[action](), timeout=30))

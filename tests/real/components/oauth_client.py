"""Opens a session with the official Python SDK, given no token: oauth_client.py URL NAME."""

import asyncio
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


def new_http() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(timeout=120, trust_env=False)


async def log_in(url: str, name: str) -> None:
    """Plays the part of a person who signs in with a browser."""
    async with new_http() as browser:
        form = await browser.get(url, follow_redirects=True)
        form.raise_for_status()
        back = await browser.post(form.url, data={"name": name}, follow_redirects=True)
        back.raise_for_status()


async def main(url: str, name: str) -> None:
    async with asyncio.TaskGroup() as person, new_http() as http:

        async def open_url(start: str) -> None:
            person.create_task(log_in(start, name))

        http.auth = BrowserAuth("test", open_url=open_url, http_client_factory=new_http)
        async with Client(streamable_http_client(url, http_client=http)) as client:
            result = await client.call_tool("session_new", {"scratch": True})
            assert not result.is_error, result


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2]))

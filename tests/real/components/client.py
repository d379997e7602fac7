"""Makes tool calls with the official Python SDK: client.py MODE SERVER CALLS."""

import asyncio
import json
import sys
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult


async def allow(context: object, params: object) -> ElicitResult:
    return ElicitResult(action="accept", content={"allow": True})


async def main(mode: str, server: dict[str, Any], calls: list[tuple[str, dict[str, Any]]]) -> None:
    if "url" in server:
        headers = {"Authorization": f"Bearer {server['token']}"}
        http = httpx2.AsyncClient(headers=headers, timeout=120, trust_env=False)
        transport = streamable_http_client(server["url"], http_client=http)
    else:
        transport = stdio_client(StdioServerParameters(args=["mcp"], **server))
    async with Client(transport, mode=mode, elicitation_callback=allow) as client:
        await client.list_tools()
        for tool, arguments in calls:
            result = await client.call_tool(tool, arguments)
            printed = result.model_dump(mode="json", by_alias=True)
            print(json.dumps({**printed, "revision": client.protocol_version}))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], json.loads(sys.argv[2]), json.loads(sys.argv[3])))

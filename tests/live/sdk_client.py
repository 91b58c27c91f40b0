"""Holds a meeting through the official Python SDK, and prints each reply."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client


async def main():
    server = StdioServerParameters(command=sys.argv[1], env=dict(os.environ))
    async with stdio_client(server) as pipes, ClientSession(*pipes) as session:

        async def call(tool, **arguments):
            return (await session.call_tool(tool, arguments)).content[0].text

        await session.initialize()
        assert "say" in [tool.name for tool in (await session.list_tools()).tools]
        started = json.loads(await call("start_meeting", agent="cfo", agenda="Runway?"))
        meeting = started["meetingId"]
        print(started["response"])
        print(await call("say", meeting_id=meeting, message="And then?"))
        print(await call("end_meeting", meeting_id=meeting, request_summary=True))


asyncio.run(main())

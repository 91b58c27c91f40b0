"""Prints AutoGen's milliseconds per turn. Usage: round_robin.py BASE_URL TURNS RUNS PERSONA_FILE..."""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient


async def main(base_url: str, turns: int, runs: int, personas: list[Path]) -> None:
    client = OpenAIChatCompletionClient(
        model="gpt-4o-2024-08-06", base_url=base_url, api_key="none"
    )
    samples: list[float] = []
    for _ in range(runs):
        team = RoundRobinGroupChat(
            [
                AssistantAgent(file.stem, client, system_message=file.read_text())
                for file in personas
            ],
            max_turns=turns,
        )
        began = time.perf_counter()
        result = await team.run(task="Should we raise now?")
        samples.append((time.perf_counter() - began) * 1000 / turns)
        assert len(result.messages) == turns + 1
    print(statistics.median(samples))


asyncio.run(
    main(
        sys.argv[1],
        int(sys.argv[2]),
        int(sys.argv[3]),
        [Path(file) for file in sys.argv[4:]],
    )
)

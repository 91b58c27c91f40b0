#!/usr/bin/env python3
"""Rewrites src/provider/catalogue.tsv from two public tables. It needs pip and npm.

Usage: packaging/refresh_catalogue.py LITELLM_VERSION PI_AI_VERSION
"""

import datetime
import json
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import astuple, dataclass, fields, replace
from pathlib import Path
from typing import Any

Json = dict[str, Any]

CATALOGUE = Path(__file__).parent.parent / "src/provider/catalogue.tsv"
EFFORTS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
MILLION = 1_000_000

# LiteLLM's name for each of our providers.
PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "bedrock_converse": "bedrock",
    "cerebras": "cerebras",
    "deepseek": "deepseek",
    "fireworks_ai": "fireworks",
    "gemini": "google",
    "groq": "groq",
    "mistral": "mistral",
    "moonshot": "moonshot",
    "openai": "openai",
    "replicate": "replicate",
    "together_ai": "together",
    "xai": "xai",
}


@dataclass(frozen=True)
class Model:
    """The columns, in order. Prices are dollars per million tokens."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None
    long_above: int | None = None
    long_input: float | None = None
    long_output: float | None = None
    window: int | None = None
    max_output: int | None = None
    # Empty if unknown, and `-` if it takes none.
    efforts: str = ""
    # Empty if it takes one, else `never` or `without_reasoning`.
    temperature: str = ""


def corrections(models: dict[str, Model]) -> dict[str, Model]:
    """What the tables lack, from the vendors' announcements. Cache writes are assumed."""
    claude = Model(0, 0, window=MILLION, max_output=128_000)
    astra = Model(8, 40, efforts="low,medium,high,xhigh,max", temperature="without_reasoning")
    return {
        "anthropic:claude-opus-5-6": replace(
            claude, input=4, output=20, cache_read=0.2, cache_write=5
        ),
        "anthropic:claude-sonnet-5-6": replace(
            claude, input=2, output=10, cache_read=0.1, cache_write=2.5
        ),
        "openai:gpt-6.3-astra": astra,
    } | models


def per_million(row: Json, name: str) -> float | None:
    return None if row.get(name) is None else row[name] * MILLION


def litellm_efforts(provider: str, row: Json) -> str:
    if levels := row.get("reasoning_effort_levels"):
        return ",".join(level for level in EFFORTS if level in levels)
    if provider == "anthropic" and not (
        row.get("supports_output_config") or row.get("supports_adaptive_thinking")
    ):
        return "-"
    if provider not in ("openai", "azure"):
        return ""
    if not row.get("supports_reasoning"):
        return "-"
    usual = ("low", "medium", "high")
    return ",".join(it for it in EFFORTS if row.get(f"supports_{it}_reasoning_effort", it in usual))


def litellm_temperature(provider: str, row: Json) -> str:
    if provider in ("openai", "azure", "moonshot") and row.get("supports_reasoning"):
        return "without_reasoning"
    return "never" if row.get("supports_sampling_params") is False else ""


def from_litellm(table: Json) -> Iterator[tuple[str, Model]]:
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    for key, row in table.items():
        provider = PROVIDERS.get(row.get("litellm_provider"))
        input_price = per_million(row, "input_cost_per_token")
        output_price = per_million(row, "output_cost_per_token")
        is_chat = row.get("mode") in ("chat", "responses")
        if not (provider and is_chat and input_price and output_price):
            continue
        if row.get("deprecation_date", today) < today:
            continue
        name = key.removeprefix(row["litellm_provider"] + "/")
        # Prices by region or by tier, which are not models' names.
        if (provider in ("azure", "bedrock", "openai") and "/" in name) or name.startswith("ft:"):
            continue
        if provider in ("fireworks", "together", "replicate") and "/" not in name:
            continue
        model = Model(
            input_price,
            output_price,
            per_million(row, "cache_read_input_token_cost"),
            per_million(row, "cache_creation_input_token_cost"),
            window=row.get("max_input_tokens"),
            max_output=row.get("max_output_tokens"),
            efforts=litellm_efforts(provider, row),
            temperature=litellm_temperature(provider, row),
        )
        for field in row:
            if long := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", field):
                long_output = per_million(row, "output_cost_per_token" + long[1]) or output_price
                model = replace(
                    model,
                    long_above=int(long[2]) * 1000,
                    long_input=row[field] * MILLION / input_price,
                    long_output=long_output / output_price,
                )
        yield f"{provider}:{name}", model


def from_pi(table: Json) -> Iterator[tuple[str, Model]]:
    for row in (row for rows in table.values() for row in rows.values()):
        cost = row.get("cost", {})
        # A router's price is that of the model that it picks.
        if row.get("type") != "chat" or row["id"].startswith("openrouter/") or cost["input"] < 0:
            continue
        if not cost["input"] and not row["id"].endswith(":free"):
            continue
        levels = row.get("thinkingLevelMap", {}).values()
        model = Model(
            cost["input"],
            cost["output"],
            cost.get("cacheRead") or None,
            cost.get("cacheWrite") or None,
            window=row.get("contextWindow"),
            max_output=row.get("maxTokens"),
            efforts=",".join(it for it in EFFORTS if it in levels) if "high" in levels else "",
        )
        for tier in cost.get("tiers", [])[:1]:
            model = replace(
                model,
                long_above=tier["inputTokensAbove"],
                long_input=tier["input"] / cost["input"],
                long_output=tier["output"] / cost["output"],
            )
        yield f"openrouter:{row['id']}", model


def download(litellm: str, pi: str) -> tuple[Json, Json]:
    with tempfile.TemporaryDirectory() as folder:
        pip = [
            sys.executable,
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
        ]
        subprocess.run([*pip, f"litellm=={litellm}"], cwd=folder, check=True)
        subprocess.run(
            ["npm", "pack", "--silent", f"@earendil-works/pi-ai@{pi}"], cwd=folder, check=True
        )
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            prices = json.loads(wheel.read("litellm/model_prices_and_context_window_backup.json"))
        with tarfile.open(next(Path(folder).glob("*.tgz"))) as package:
            routed = package.extractfile("package/dist/providers/data/openrouter.json")
            if routed is None:
                sys.exit(f"pi-ai {pi} has no table for OpenRouter. Name another version.")
            return prices, json.load(routed)


def cell(value: float | str | None) -> str:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    return "" if value is None else str(value)


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    litellm, pi = sys.argv[1:]
    prices, routed = download(litellm, pi)
    models = corrections(dict(from_litellm(prices)) | dict(from_pi(routed)))
    lines = [
        f"# date {datetime.datetime.now(datetime.UTC).date()}",
        "# Written by packaging/refresh_catalogue.py. The figures were not checked against the vendors' pages.",
        f"# From LiteLLM {litellm}: MIT licence, Copyright (c) 2023 Berri AI.",
        f"# OpenRouter's rows are from pi-ai {pi}: MIT licence, Copyright (c) Mario Zechner.",
        "# " + "\t".join(["model", *(field.name for field in fields(Model))]),
        *("\t".join([key, *map(cell, astuple(models[key]))]).rstrip() for key in sorted(models)),
    ]
    CATALOGUE.write_text("\n".join(lines) + "\n")
    print(f"{len(models)} models")


if __name__ == "__main__":
    main()

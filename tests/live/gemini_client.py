"""Asks the Gemini server at the given URL through Google's SDK, and prints what it read."""

import json
import sys

from google import genai
from google.genai import types

# The SDK's default is v1, which lacks the `-latest` models.
options = types.HttpOptions(base_url=sys.argv[1], api_version="v1beta")
client = genai.Client(api_key=sys.argv[2], http_options=options)
turns = [("user", "Raise?"), ("model", "No."), ("user", "Why?")]
chunks = list(
    client.models.generate_content_stream(
        model="gemini-4-neon",
        contents=[types.Content(role=role, parts=[types.Part(text=text)]) for role, text in turns],
        config=types.GenerateContentConfig(
            system_instruction="Be brief.",
            max_output_tokens=99,
            temperature=0.5,
            thinking_config=types.ThinkingConfig(thinking_level="LOW"),
        ),
    )
)
usage = chunks[-1].usage_metadata
read = {
    "text": "".join(chunk.text or "" for chunk in chunks),
    "finish": chunks[-1].candidates[0].finish_reason,
    "input": usage.prompt_token_count,
    "output": usage.candidates_token_count + usage.thoughts_token_count,
}
print(json.dumps(read))

"""Prints the questions of the manual's evaluation: sums with known answers, as JSON Lines."""

import json
import random

COUNT = 100


def question(chance: random.Random, kind: int) -> tuple[str, int]:
    a, b, c = chance.randint(11, 99), chance.randint(2, 49), chance.randint(2, 9)
    return [
        (f"What is {a} + {b}?", a + b),
        (f"What is {a + b} - {b}?", a),
        (f"What is {b} times {c}?", b * c),
        (
            f"A shop has {a} pens, and gets {c} boxes of {b}. How many pens has it now?",
            a + b * c,
        ),
    ][kind]


def main() -> None:
    chance = random.Random(1)
    for number in range(COUNT):
        text, answer = question(chance, number % 4)
        print(json.dumps({"input": text, "target": answer}))


main()

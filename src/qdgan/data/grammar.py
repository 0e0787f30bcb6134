"""Readable sentences from a small grammar, for the demo and for tests."""

import random
import re

# {name} expands to one of that rule's choices. Earlier choices are likelier, as common words are.
RULES = {
    "sentence": "{scene}.|{time}, {scene}.|{scene} because {reason}.|{scene}, but {reason}.|{question}?",
    "scene": "{person} {handles} {thing} {place}|{animal} {moves} {place}|{people} {gather} {place}"
    "|{person} {cooks} {food} for {guest}|{animal} steals {food} from {guest}"
    "|{people} {share} {food} {place}",
    "question": "why does {person} keep {thing} {place}|who left {food} {place}|have {people} seen {animal}",
    "reason": "{weather}|{guest} is {mood}|{people} are {mood}|nobody has found {thing}",
    "person": "the {trade}|the {mood} {trade}|{name}|our {trade}",
    "guest": "{name}|the {trade}|a {mood} {trade}",
    "people": "the {crowd}|two {crowd}|some {mood} {crowd}|{name} and {name}",
    "animal": "a {colour} {beast}|the {beast}|a {mood} {beast}|{name}'s {beast}",
    "thing": "a {colour} {object}|the {object}|a {state} {object}|{name}'s {object}",
    "food": "{dish}|{taste} {dish}|{dish} and {dish}",
    "place": "{inside}|{outside}",
    "inside": "in the kitchen|in the attic|under the stairs|at the café|behind the library|inside the mill",
    "outside": "by the river|in the garden|near the harbour|on the hill|beside the old bridge|at the market",
    "time": "every morning|at dusk|after lunch|on Sundays|in winter|before the storm|late at night",
    "weather": "it is raining|the wind has dropped|the fog is thick|the sun is out|snow is on the way",
    "handles": "mends|carries|paints|hides|sells|polishes|drops|borrows|sketches",
    "moves": "sleeps|waits|wanders|hunts|plays|hides|dozes",
    "gather": "sing|meet|argue|dance|read|whisper|rest",
    "cooks": "makes|brings|warms|orders|saves|packs",
    "share": "share|eat|sell|serve|taste",
    "trade": "baker|sailor|teacher|gardener|doctor|painter|tailor|farmer|juggler|locksmith|poet|beekeeper",
    "crowd": "children|neighbours|sailors|students|musicians|travellers|cousins",
    "name": "Mara|Tom|Zoë|Idris|Lena|José|Priya|Olaf|Mei|Kofi",
    "beast": "cat|dog|fox|goat|heron|rabbit|crow|donkey|badger|tortoise",
    "object": "bicycle|lantern|kettle|ladder|violin|basket|clock|map|kite|telescope|teapot|compass",
    "dish": "bread|soup|cheese|cake|rice|pancakes|stew|dumplings|plums",
    "taste": "warm|fresh|sweet|spicy|cold|salty",
    "colour": "black|grey|red|brown|white|golden|spotted",
    "state": "broken|heavy|tiny|dusty|new|stolen",
    "mood": "tired|cheerful|hungry|quiet|curious|nervous|grumpy|sleepy|proud",
}


def sentences(count: int, seed: int) -> list[str]:
    rng = random.Random(seed)

    def expand(name: str) -> str:
        choices = RULES[name].split("|")
        (choice,) = rng.choices(choices, [1 / rank for rank in range(1, len(choices) + 1)])
        return re.sub(r"\{(\w+)\}", lambda match: expand(match[1]), choice)

    return [text[0].upper() + text[1:] for text in (expand("sentence") for _ in range(count))]

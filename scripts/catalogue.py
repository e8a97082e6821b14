"""Regenerates crates/core/src/models/catalogue.tsv: `python3 scripts/catalogue.py`.

pip fetches the newest LiteLLM and genai-prices (both MIT) into a temporary folder.
"""

import importlib
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

CATALOGUE = Path(__file__).parent.parent / "crates/core/src/models/catalogue.tsv"
ANY_HOST = "*"
# Claude has its maker's limits there.
BEDROCK_NAME = r"(?!anthropic)[a-z0-9]+\.[a-z][^/]*$"
BEDROCK_REGION = r"^[a-z-]+\.(?=[a-z0-9]+\.[a-z])"
# LiteLLM's provider, the names that are that maker's own, and where the limit holds. Other
# servers run open weights with windows of their own choosing.
MAKERS = [
    ("openai", r"gpt-(?!oss)|o\d|chat|codex|computer-use", ANY_HOST),
    ("anthropic", "claude-", ANY_HOST),
    ("gemini", "gemini-(?!gemma)", ANY_HOST),
    ("vertex_ai-language-models", "gemini-", ANY_HOST),
    ("gemini", "gemma-", "generativelanguage.googleapis.com"),
    ("xai", "grok-", ANY_HOST),
    ("deepseek", "deepseek-", "api.deepseek.com"),
    ("mistral", r"\w+[sx]tral", "api.mistral.ai"),
    ("moonshot", "kimi-|moonshot-", "api.moonshot.ai,api.moonshot.cn"),
    ("zai", "glm-", "api.z.ai,open.bigmodel.cn"),
    ("groq", r"[\w-]+/", "api.groq.com"),
    # A name such as `meta.llama3-8b-instruct-v1:0` is Bedrock's, wherever it is sent.
    *((provider, BEDROCK_NAME, ANY_HOST) for provider in ("bedrock_converse", "bedrock", "bedrock_mantle")),
]
# From GPT-5 on, input is limited to the window less the largest output. Both sources sometimes
# give the whole window.
GPT_INPUT_LIMITS = {400_000: 272_000, 1_000_000: 922_000, 1_050_000: 922_000}
# The sources round these down, which would refuse requests that fit. DeepSeek's is from its error.
UNROUNDED_MILLIONS = {
    "gemini-": 1_048_576,
    "gpt-4.1": 1_047_576,
    "deepseek-": 1_048_565,
}
# Bedrock rounds down the windows of open models.
UNROUNDED_THOUSANDS = {32_000: 32_768, 128_000: 131_072, 196_000: 196_608, 256_000: 262_144}

LITELLM_PRICES = [
    "input_cost_per_token",
    "output_cost_per_token",
    "cache_read_input_token_cost",
    "cache_creation_input_token_cost",
]
GENAI_PRICES = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"]


class Row(NamedTuple):
    tokens: int
    max_output: int | None
    hosts: str
    # Dollars for a million tokens of input, output, cache reads and cache writes.
    prices: tuple[float | None, ...]
    # The input size above which the prices are higher.
    price_step: int | None


def pip(*arguments: str) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


def litellm_name(provider: str, key: str) -> str:
    if provider == "groq":
        return key.removeprefix("groq/").lower()
    if provider.startswith("bedrock"):
        return re.sub(BEDROCK_REGION, "", key.removeprefix(f"{provider}/").lower())
    return key.rpartition("/")[2].lower()


def litellm_step(model: dict[str, float]) -> int | None:
    steps = (re.fullmatch(r"input_cost_per_token_above_(\d+)k_tokens", key) for key in model)
    base = model.get("input_cost_per_token", 0)
    return min((int(step[1]) * 1000 for step in steps if step and model[step[0]] > base), default=None)


def from_litellm(folder: Path) -> tuple[str, dict[str, Row]]:
    pip("download", "--no-deps", "--only-binary=:all:", "--dest", str(folder), "litellm")
    wheel = next(folder.glob("litellm-*.whl"))
    models = json.loads(zipfile.ZipFile(wheel).read("litellm/model_prices_and_context_window_backup.json"))
    rows: dict[str, Row] = {}
    for provider, names, hosts in MAKERS:
        # Keys with a region come last, since their prices are higher.
        for key, model in sorted(models.items(), key=lambda entry: bool(re.match(BEDROCK_REGION, entry[0]))):
            name = litellm_name(provider, key)
            listed = model.get("litellm_provider") == provider and model.get("mode") in ("chat", "responses")
            if listed and re.match(names, name) and model.get("max_input_tokens"):
                prices = tuple(model[key] * 1e6 if model.get(key) else None for key in LITELLM_PRICES)
                rows.setdefault(
                    name,
                    Row(
                        model["max_input_tokens"],
                        model.get("max_output_tokens"),
                        hosts,
                        prices,
                        litellm_step(model),
                    ),
                )
    return wheel.name.split("-")[1], rows


def genai_row(tokens: int, listed: object) -> Row:
    """The prices are those of a short request, where a long one costs more."""
    tiers = getattr(getattr(listed, "input_mtok", None), "tiers", [])
    prices = (getattr(listed, key, None) for key in GENAI_PRICES)
    base = tuple(float(getattr(price, "base", price)) if price else None for price in prices)
    # A tier's start is sometimes given as one token less.
    return Row(tokens, None, ANY_HOST, base, min((round(tier.start, -3) for tier in tiers), default=None))


def from_genai_prices(folder: Path) -> tuple[str, dict[str, Row]]:
    pip("install", "--target", str(folder), "genai-prices")
    sys.path.insert(0, str(folder))
    names = {
        "anthropic": "claude-",
        "openai": r"gpt-[4-9](?!.*(realtime|transcribe|tts|:|32k))|o\d|chatgpt-4|codex",
        "google": r"gemini-[2-9](?!.*(live|tts|image))",
    }
    rows = {
        model.id: genai_row(model.context_window, model.get_prices(datetime.now(UTC)))
        for provider in importlib.import_module("genai_prices.data").providers
        for model in provider.models
        if provider.id in names and re.match(names[provider.id], model.id) and model.context_window
    }
    # Claude's dated names are built on the bare one.
    bare = {
        re.sub(r"-(0|latest)$", "", name): row for name, row in rows.items() if name.startswith("claude-")
    }
    return importlib.import_module("genai_prices").__version__, bare | rows


def version(name: str) -> tuple[int, int]:
    found = re.search(r"-(\d)(?:[-.](\d)(?!\d))?", name)
    return (int(found[1]), int(found[2] or 0)) if found else (sys.maxsize, 0)


def corrected(name: str, tokens: int) -> tuple[int, str]:
    """The limit, and how output bears on it, as the makers' documentation and errors give them."""
    if re.match(r"openai\.gpt-(?!oss)", name):
        return corrected(name.removeprefix("openai."), tokens)
    if re.match(BEDROCK_NAME, name):
        return tokens if name.startswith("amazon.") else UNROUNDED_THOUSANDS.get(tokens, tokens), "shared"
    if tokens == 1_000_000:
        tokens = next(
            (true for start, true in UNROUNDED_MILLIONS.items() if name.startswith(start)),
            tokens,
        )
    if name.startswith(("gpt-3", "gpt-4", "chatgpt-4", "deepseek-")):
        return tokens, "checked"
    if name.startswith(("gpt-", "chat")) and tokens > 200_000:
        return GPT_INPUT_LIMITS.get(tokens, tokens), "separate"
    if name.startswith("claude-") and version(name) < (4, 5):
        return tokens, "checked"
    if name.startswith("gemini-") and version(name) < (4, 0):
        return tokens, "separate"
    return tokens, "shared"


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        litellm_version, litellm = from_litellm(Path(folder))
        prices_version, prices = from_genai_prices(Path(folder))
    lines = [
        f"# Written by scripts/catalogue.py from LiteLLM {litellm_version} (MIT, Berri AI)",
        f"# and genai-prices {prices_version} (MIT, Pydantic Services Inc.), with corrections.",
        "# name, tokens, how output bears on them, largest output, hosts,",
        "# dollars for a million tokens of input, output, cache reads and cache writes,",
        "# and the input size above which those are higher",
    ]
    for name, row in sorted((prices | litellm).items()):
        tokens, output = corrected(name, row.tokens)
        dollars = "\t".join(f"{price:g}" if price else "-" for price in row.prices)
        step = row.price_step if row.price_step and row.price_step < tokens else None
        columns = (name, tokens, output, row.max_output, row.hosts, dollars, step)
        lines.append("\t".join(str(column or "-") for column in columns))
    CATALOGUE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()

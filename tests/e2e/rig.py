"""A scripted model behind the proxy, for the long tests."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import programs
from agents import READ
from content import prose
from model import Model, Step, scripted

FILE_BYTES = 30_000


@dataclass
class Rig:
    mock: programs.Mock
    model: Model
    proxy: programs.Proxy

    def figures(self) -> dict[str, int]:
        stats = self.mock.stats()
        return {
            "requests": self.proxy.total("requests"),
            "rejected": self.proxy.total("requests", action="rejected"),
            "compactions": self.proxy.total("checkpoints"),
            "mechanical": self.proxy.total("compaction_steps", step="mechanical"),
            **{
                name: stats[name]
                for name in ("summaries", "client_compactions", "largest_input", "prefix_breaks")
            },
        }

    def new_work(self) -> int:
        """The tokens of all rounds, taking each to be as large as the first."""
        first, second, *_ = (seen for seen in self.mock.requests("chat") if "x-mock-say" in seen["headers"])
        return int(second["tokens"] - first["tokens"]) * (len(self.model.requests) - 1)


@contextmanager
def rig(
    folder: Path, steps: Iterable[Step], window: int, config: str, summariser: str = "forget", **options: Any
) -> Iterator[Rig]:
    with (
        programs.mock(folder, window=window, summariser=summariser) as mock,
        scripted(mock.url, steps, **options) as model,
        programs.proxy(folder, model.url, config) as proxy,
    ):
        yield Rig(mock, model, proxy)
        mock.assert_all_valid()


def reading(agent: str, project: Path, numbers: Iterable[int], remark_bytes: int = 0) -> Iterator[Step]:
    """Reads a new log for each number. Remarks cannot be pruned, so in time they call for a summary."""
    for number in numbers:
        file = project / f"log-{number:03}.txt"
        file.write_text(prose(number, FILE_BYTES))
        yield Step(prose(-1000 - number, remark_bytes), READ[agent](file))

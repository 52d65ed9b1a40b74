"""Judge an agent by recordings alone, which `imitate` also does for the agent that it has made."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vidrep.core.contents import own
from vidrep.core.errors import VidrepError
from vidrep.core.files import PathLike, check_new_file
from vidrep.core.host import was_launched
from vidrep.core.limits import enough_memory
from vidrep.core.progress import say
from vidrep.data.dataset import Dataset, open_dataset
from vidrep.evidence.gathering import Evaluation, gather
from vidrep.imitation import imitate as training
from vidrep.imitation.settings import PIPELINE
from vidrep.nn.encoder import Encoder
from vidrep.report.agent_page import write_agent_page
from vidrep.runs.results import ImitationSummary

REPORT = "report.html"


@enough_memory("Give fewer --episodes.")
def evaluate(
    agent: PathLike,
    data: PathLike | Dataset,
    out: PathLike | None = None,
    *,
    episodes: str | Sequence[str | int] = (),
    device: str = "auto",
    overwrite: bool = False,
) -> Evaluation:
    """Compare an agent's actions with a dataset's, and write the page `out`, if that is given.

    By default it is judged on the held-out episodes of its own dataset, and on all of any other.
    """
    path = None if out is None else Path(out)
    if path:
        check_new_file(path, overwrite, ".html")
    chosen = [episodes] if isinstance(episodes, str) else list(episodes)
    found = gather(Path(agent), open_dataset(data), chosen, device)
    if path:
        write_agent_page(path, Path(agent), found)
    return {**found.evaluation, "path": str(path) if path else None}


def imitate(
    data: PathLike | Dataset,
    out: PathLike,
    *,
    method: str = PIPELINE,
    encoder: PathLike | Encoder | None = None,
    env: str | None = None,
    practice: int | None = None,
    env_noise: str | Sequence[str] = (),
    device: str = "auto",
    devices: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> ImitationSummary:
    """Train an agent into the folder `out`, or resume there, and write its `report.html`.

    It first acts for `practice` steps in `env`, if those are given. See `ImitateSettings`.
    With `devices`, a script must guard the call as for `study`.
    """
    summary = training.imitate(
        data,
        out,
        method=method,
        encoder=encoder,
        env=env,
        practice=practice,
        env_noise=env_noise,
        device=device,
        devices=devices,
        overwrite=overwrite,
        **settings,
    )
    if not (Path(out, REPORT).exists() or (was_launched() and os.environ["RANK"] != "0")):
        page = own(Path(out), REPORT)
        try:
            say(
                f"{evaluate(out, data, page, device=device)['verdict']}\nThe evidence is in {page}."
            )
        except VidrepError as error:
            say(f"The agent is saved, without a report. {error}")
    return summary

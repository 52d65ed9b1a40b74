"""Measure whether `vidrep evaluate` tells the truth.

    python benchmarks/studies/evidence.py spoilt|ranking|overlay [TASK ...]

It needs the datasets of record.py, and Push-T as pusht.toml says. What it makes goes to
runs/evidence, and is used again. The figures go to results/evidence.json.
"""

import json
import math
import os
import sys
from pathlib import Path

import numpy as np
from filelock import FileLock
from record import BEHIND, UNSEEN, VIDEO
from scipy.stats import spearmanr

import vidrep
from vidrep.imitation.imitate import imitate  # without the report

RUNS, RESULTS = Path("runs", "evidence"), Path("../../results/evidence.json")
TASKS = {  # the dataset, and how an agent plays
    "pusht": ("pusht", "pusht", {"episodes": 100}),
    "cheetah": ("cheetah-video", "dmc:cheetah-run", {"episodes": 20, "noise": UNSEEN}),
    "gridworld": ("maze", "gridworld", {"episodes": 1000, "noise": BEHIND}),
}
FAULTS = ("shifted log", "another's actions", "random play")
# What a user might try: the share of the training episodes, and the settings.
AGENTS = {
    "all episodes": (1, {}),
    "a third of them": (1 / 3, {}),
    "a tenth of them": (1 / 10, {}),
    "a thirtieth of them": (1 / 30, {}),
    "a quarter of the updates": (1, {"steps": 75}),
    "a twentieth of the updates": (1, {"steps": 15}),
    "no history": (1, {"history": 1}),
    "levels": (1, {"head": "levels", "chunk": 4, "execute": 1}),
    "long plans": (1, {"chunk": 16, "execute": 16}),
    "a tenth labelled": (1, {"labelled_episodes": 0.1}),
}


def dataset(task):
    return vidrep.open_dataset(Path("data", TASKS[task][0]))


def random_play(task, episodes):
    own = {
        "pusht": {"input": "state"},
        "cheetah": {"noise": VIDEO, "action_repeat": 2},
        "gridworld": {"noise": BEHIND, "policy": "random"},
    }[task]
    return vidrep.collect(TASKS[task][1], RUNS / f"{task}-random", episodes=episodes, **own)


def spoil(task):
    """Return the data with a tenth of its episodes spoilt, and what was done to each of those."""
    clean, rng = dataset(task), np.random.default_rng(0)
    numbers = rng.permutation(len(clean.episodes))
    faults = {int(n): FAULTS[k % 3] for k, n in enumerate(numbers[: round(len(numbers) / 10)])}
    others, played = iter(numbers[::-1]), iter(random_play(task, 20).episodes)

    def episodes():
        for number, episode in enumerate(clean.episodes):
            fault, length = faults.get(number), len(episode)
            episode = next(played) if fault == FAULTS[2] else episode
            actions, length = episode.actions, min(length, len(episode))
            if fault == FAULTS[0]:
                late = rng.choice([-1, 1]) * rng.integers(2, 9)
                actions = actions[np.clip(np.arange(length - 1) - late, 0, length - 2)]
            elif fault == FAULTS[1]:
                actions = clean.episodes[next(others)].actions
                length = min(length, len(actions) + 1)
            shown = {"frames": episode.frames[:length], "actions": actions[: length - 1]}
            yield shown | {name: episode.inputs[name][:length] for name in clean.inputs}

    if not (folder := RUNS / f"{task}-spoilt-data").exists():
        size = "{1}x{0}".format(*clean.frame_shape)
        vidrep.import_data(episodes(), folder, size=size, input=list(clean.inputs))
    return vidrep.open_dataset(folder), faults


def spoilt(task):
    """Train with the default settings on the spoilt data, as its owner would."""
    (data, faults), agent = spoil(task), RUNS / f"{task}-spoilt"
    imitate(data, agent)
    ranking = vidrep.evaluate(agent, data, RUNS / f"{task}.html", overwrite=True)["ranking"]
    worst = {each["episode"] for each in ranking[: math.floor(0.15 * len(ranking))]}
    found = {kind: [n in worst for n, own in faults.items() if own == kind] for kind in FAULTS}
    return {kind: {"found": sum(own), "of": len(own)} for kind, own in found.items()}


def part_of(task, first, stop):
    data, folder = dataset(task), RUNS / f"{task}-{first}-{stop}"
    return vidrep.import_data(data.path, folder, episodes=f"{first}:{stop}")


def ranking(task):
    """The agents share an encoder that saw no actions, and none trains on the last tenth."""
    count, (_, env, playing) = len(dataset(task).episodes), TASKS[task]
    test, agents = part_of(task, cut := count - min(count // 10, 200), count), {}
    encoder = RUNS / f"{task}-spoilt" / "encoder"
    if task == "gridworld":
        vidrep.pretrain(dataset(task), encoder := RUNS / "slow", objective="slow", dim="mask")
    for name, (share, own) in AGENTS.items():
        folder, episodes = RUNS / f"{task}-{name.replace(' ', '-')}", round(share * cut)
        own = {k: round(x * episodes) if isinstance(x, float) else x for k, x in own.items()}
        data = part_of(task, 0, episodes)
        trained = imitate(data, folder, encoder=encoder, **({"steps": 300} | own))
        if not (played := folder.with_suffix(".json")).exists():
            played.write_text(json.dumps(vidrep.play(folder, env, **playing)))
        agents[name] = {
            "return": json.loads(played.read_text())["return"],
            "score": vidrep.evaluate(folder, test)["score"],
            "held_out_error": trained["action_error"],
        }
        print(task, name, agents[name], flush=True)
    chance = random_play(task, 1000 if task == "gridworld" else 20)
    floor = float(chance.column("reward").values.sum() / len(chance.episodes))
    returns, scores, errors = np.transpose(
        [list(each.values()) for each in agents.values() if each["return"] > floor]
    )
    return {
        "random_play": floor,
        "agents": agents,
        "spearman": {
            "score": spearmanr(scores, returns).statistic,
            "held_out_error": spearmanr(-errors, returns).statistic,
        },
    }


def overlay(name):
    """`pendulum-arrow` draws the last torque, and `pendulum` does not."""
    vidrep.imitate(Path("data", name), agent := RUNS / name, steps=2000)
    return vidrep.evaluate(agent, Path("data", name))["findings"]["cheats"]


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    measure, usual = {
        "spoilt": (spoilt, ["pusht", "cheetah"]),
        "ranking": (ranking, list(TASKS)),
        "overlay": (overlay, ["pendulum", "pendulum-arrow"]),
    }[sys.argv[1]]
    for task in sys.argv[2:] or usual:
        print(task, found := measure(task), flush=True)
        with FileLock(RUNS / ".lock"):
            results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
            results.setdefault(sys.argv[1], {})[task] = found
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")

"""Learn from recordings without their actions, by practising, and then play.

    python benchmarks/studies/practice.py TASK [SEED [STEPS]]
    python benchmarks/studies/practice.py TASK ppo

It needs the datasets of record.py, and Push-T as pusht.toml says. Agents go to runs/practice. On
gridworld, `rl` then goes on from the agent. `ppo` is the baseline that has the true reward. The
figures go to results/practice.json, which practice_plot.py draws.
"""

import json
import os
import sys
from pathlib import Path

from filelock import FileLock
from record import BEHIND, UNSEEN, VIDEO

import vidrep

RUNS, RESULTS = Path("runs", "practice"), Path("../../results/practice.json")
TASKS = {  # the dataset, the environment, the steps, the noise in practice and in play, episodes
    "pendulum": ("pendulum", "gym:Pendulum-v1", 20_000, (), (), 100),
    "gridworld": ("maze", "gridworld", 5000, BEHIND, BEHIND, 1000),
    "pusht": ("pusht", "pusht", 20_000, (), (), 200),
    "cheetah": ("cheetah-video", "dmc:cheetah-run", 50_000, VIDEO, UNSEEN, 40),
}


def learn(task, seed=0, steps=None):
    name, env, usual, practised, played, episodes = TASKS[task]
    bare = vidrep.import_data(Path("data", name), RUNS / task, action_share=0)
    agent = RUNS / f"{task}-{seed}-{(steps := steps or usual)}"
    vidrep.imitate(
        bare, agent, env=env, practice=steps, env_noise=practised, vector="none", seed=seed
    )
    score = vidrep.play(agent, env, noise=played, episodes=episodes, seed=seed)
    found = {key: score.get(key) for key in ("return", "return_error", "success")}
    if task == "gridworld" and steps == usual:
        found["rl"] = vidrep.rl(agent, env, noise=played, seed=seed, episodes=8000)["curve"]
    store(task, steps, seed, found)


def ppo(task):
    """On GridWorld the best encoder is `foreground` on raw frames. Elsewhere it is the one that an
    agent of `learn` pretrained, which a stack of frames gives the velocities."""
    _, env, usual, _, played, _ = TASKS[task]
    if task == "gridworld":
        data = vidrep.collect(env, RUNS / "raw", noise=BEHIND, action_share=0)
        run, stack = RUNS / "foreground", 1
        vidrep.pretrain(data, run, objective="foreground", steps=1500)
    else:
        run, stack = min(RUNS.glob(f"{task}-*-{usual}/encoder")), 3
    given = {"frame_stack": stack, "action_repeat": 2 if task == "cheetah" else None}  # as recorded
    found = vidrep.rl(run, env, RUNS / f"{task}-ppo", noise=played, **given)
    store(task, "ppo", 0, found["curve"])


def store(task, route, seed, found):
    print(task, route, seed, found)
    with FileLock(RUNS / ".lock"):
        results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
        results.setdefault(task, {}).setdefault(str(route), {})[str(seed)] = found
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    task, *rest = sys.argv[1:]
    ppo(task) if rest == ["ppo"] else learn(task, *map(int, rest))

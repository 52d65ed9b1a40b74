"""Consecutive frames with the action taken from each, so that a shift by one can be seen."""

import textwrap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ImageDraw, ImageFont

from vidrep.data.dataset import Dataset, Episode
from vidrep.data.films import WIDTH, save_film
from vidrep.data.geometry import Geometry
from vidrep.data.pictures import enlarged, fitted, to_image
from vidrep.data.sheets import save_sheet, spread

SUFFIXES = (".png", ".gif", ".mp4")
EPISODES, SHEET_FRAMES, FILM_FRAMES, FILM_RATE = 4, 8, 40, 4
LINES, LINE_HEIGHT, LETTER_WIDTH = 5, 14, 6


def save_preview(path: Path, dataset: Dataset) -> None:
    """Draw the stretch of a few episodes in which the action changes most, as a sheet or a film."""
    still = path.suffix.lower() == ".png"
    numbers = [n for n, each in enumerate(dataset.episodes) if each.actions is not None]
    numbers = numbers or list(range(len(dataset.episodes)))
    rows = []
    for number in (numbers[place] for place in spread(len(numbers), EPISODES)):
        episode = dataset.episodes[number]
        stretch = _liveliest(episode, SHEET_FRAMES if still else FILM_FRAMES)
        rows.append([_tile(dataset, number, step) for step in stretch])
    if still:
        save_sheet(path, [np.stack(row) for row in rows])
    else:
        save_film(path, [tile for row in rows for tile in row], FILM_RATE)


def _liveliest(episode: Episode, length: int) -> range:
    if episode.actions is None or len(episode) <= length:
        return range(min(len(episode), length))
    actions = np.ma.filled(episode.actions.astype(np.float64), 0).reshape(len(episode) - 1, -1)
    changes = np.linalg.norm(np.diff(actions, axis=0) / (actions.std(axis=0) + 1e-9), axis=1)
    start = int(np.convolve(changes, np.ones(length - 1), "valid").argmax())
    return range(start, start + length)


def _caption(dataset: Dataset, number: int, step: int) -> list[str]:
    episode = dataset.episodes[number]
    actions = episode.actions
    if step == len(episode) - 1:
        taken = "last frame"
    elif actions is None or np.ma.is_masked(actions[step]):
        taken = "no action"
    else:
        values = np.ravel(actions[step]).tolist()
        taken = "guess: " * episode.guessed + " ".join(_spelt(dataset, x) for x in values)
    wrapped = textwrap.wrap(
        taken, WIDTH // LETTER_WIDTH - 4, max_lines=LINES - 1, placeholder=" ..."
    )
    return [f"episode {number}, frame {step}", *wrapped]


def _spelt(dataset: Dataset, value: float) -> str:
    if dataset.action_names:
        return dataset.action_names[int(value)]
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _tile(dataset: Dataset, number: int, step: int) -> NDArray[np.uint8]:
    frame = dataset.episodes[number].frames[step]
    height = max(round(frame.shape[0] * WIDTH / frame.shape[1]), 1)
    large = enlarged(frame, -(-WIDTH // frame.shape[1]))
    picture = fitted(large, Geometry((height, WIDTH, 3)))
    below = [(0, LINES * LINE_HEIGHT), (0, 0), (0, 0)]
    tile = to_image(np.pad(picture, below, constant_values=255))
    draw, font = ImageDraw.Draw(tile), ImageFont.load_default(LINE_HEIGHT - 2)
    for line, text in enumerate(_caption(dataset, number, step)):
        draw.text((2, height + line * LINE_HEIGHT), text, "black" if line else "grey", font)
    return np.asarray(tile)

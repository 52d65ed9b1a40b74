"""Consecutive frames above a plot of their actions, so that a shift by one can be seen."""

from pathlib import Path
from typing import Any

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
LINE_HEIGHT, LETTER_WIDTH = 14, 6
TRACE_HEIGHT, MOST_TRACES, FILM_PITCH = 44, 32, 6


def save_preview(path: Path, dataset: Dataset) -> None:
    """Draw the stretch of a few episodes in which the action changes most, as a sheet or a film."""
    still = path.suffix.lower() == ".png"
    numbers = [n for n, each in enumerate(dataset.episodes) if each.actions is not None]
    numbers = numbers or list(range(len(dataset.episodes)))
    rows = []
    for number in (numbers[place] for place in spread(len(numbers), EPISODES)):
        episode = dataset.episodes[number]
        stretch = _liveliest(episode, SHEET_FRAMES if still else FILM_FRAMES)
        rows.append([_tile(dataset, number, step, still) for step in stretch])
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


def _tile(dataset: Dataset, number: int, step: int, still: bool) -> NDArray[np.uint8]:
    """On a sheet the tiles' plots join into one. In a film each shows the steps around its own."""
    episode = dataset.episodes[number]
    frame, actions = episode.frames[step], episode.actions
    height = max(round(frame.shape[0] * WIDTH / frame.shape[1]), 1)
    large = enlarged(frame, -(-WIDTH // frame.shape[1]))
    picture = fitted(large, Geometry((height, WIDTH, 3)))
    names = dataset.action_components[:MOST_TRACES] if actions is not None else []
    top = height + 2 * LINE_HEIGHT
    below = [(0, top - height + len(names) * TRACE_HEIGHT), (0, 0), (0, 0)]
    tile = to_image(np.pad(picture, below, constant_values=255))
    draw, font = ImageDraw.Draw(tile), ImageFont.load_default(LINE_HEIGHT - 2)
    draw.text((2, height), f"episode {number}, frame {step}", "grey", font)
    last = step == len(episode) - 1
    known = not last and actions is not None and not np.ma.is_masked(actions[step])
    note = "guess" * episode.guessed if known else "last frame" if last else "no action"
    draw.text((2, height + LINE_HEIGHT), note, "black", font)
    for place, name in enumerate(names):
        assert actions is not None
        values, y = actions.reshape(len(actions), -1)[:, place], top + place * TRACE_HEIGHT
        value = f": {_spelt(dataset, values[step].item())}" if known else ""
        draw.text((2, y), name[-(WIDTH // LETTER_WIDTH - 12) :] + value, "black", font)
        _plot(draw, values, step, WIDTH if still else FILM_PITCH, y + LINE_HEIGHT)
    return np.asarray(tile)


def _plot(draw: ImageDraw.ImageDraw, values: NDArray[Any], now: int, pitch: int, top: int) -> None:
    """Draw the steps around `now`, `pitch` pixels apart, on the scale of the whole episode."""
    room, reach = TRACE_HEIGHT - LINE_HEIGHT - 6, -(-WIDTH // (2 * pitch))
    numbers = np.ma.filled(values.astype(np.float64), np.nan)
    least, span = np.ma.min(values), np.ma.ptp(values)
    heights = top + 3 + room * (1 - ((numbers - least) / span if span else numbers * 0 + 0.5))
    steps = range(max(now - reach, 0), min(now + reach + 1, len(values)))
    points = {n: (WIDTH / 2 + (n - now) * pitch, heights[n]) for n in steps if heights[n] > 0}
    draw.rectangle((0, top, WIDTH, top + room + 5), "whitesmoke")
    for step in (each for each in points if each + 1 in points):
        draw.line([points[step], points[step + 1]], "steelblue", 2)
    if now in points:
        draw.circle(points[now], 3, "crimson")


def _spelt(dataset: Dataset, value: float) -> str:
    if dataset.action_names:
        return dataset.action_names[int(value)]
    return f"{value:.3g}" if isinstance(value, float) else str(value)

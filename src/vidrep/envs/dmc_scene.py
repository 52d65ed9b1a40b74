"""Draw a dm_control scene quickly, with the distractors of Stone et al. (2021).

The sky is black, shadows and reflections are off, and shapes are coarse. The scene is drawn at
twice the size and averaged down, so that thin limbs move smoothly.
"""

from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.spatial.transform import Rotation

from vidrep.noise.clips import Backdrop
from vidrep.noise.spec import Noise

OVERSAMPLING = 2
DRIFT = 0.03  # the deviation of a step, as a share of how far a camera or a colour may stray


class Scene:
    def __init__(self, physics: Any, size: tuple[int, int], noise: Noise, camera: int) -> None:
        """`size` is a frame's width and height."""
        self._physics, self._size, self._noise = physics, size, noise
        width, height = (OVERSAMPLING * side for side in size)
        model = physics.model
        model.vis.global_.offwidth, model.vis.global_.offheight = width, height
        quality = model.vis.quality
        quality.offsamples = quality.shadowsize = 0
        quality.numslices, quality.numstacks, quality.numquads = 10, 4, 1
        self._scene = mujoco.MjvScene(model.ptr, 2 * model.ngeom + 1000)
        for flag in ("SHADOW", "REFLECTION", "SKYBOX", "HAZE"):
            self._scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False
        self._camera, self._option = mujoco.MjvCamera(), mujoco.MjvOption()
        self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, camera
        self._option.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        self._view = mujoco.MjrRect(0, 0, width, height)
        self._colour = np.empty((height, width, 3), np.uint8)
        self._materials = model.mat_rgba[:, :3].copy()
        self._painted = (model.mat_texid < 0).all(axis=1)  # all but the floor

    def hide_floor(self) -> None:
        colours = self._physics.named.model.geom_rgba
        for name in {"floor", "ground", "background"}.intersection(colours.axes.row.names):
            colours[name] = 0

    def reset(self, clips: list[Path], rng: np.random.Generator) -> None:
        self._rng = rng
        self.backdrop = Backdrop(clips, self._size, rng) if clips else None
        # From -1 to 1: the camera's turn, tilt, roll and distance, and each material's colour.
        self.pose = rng.uniform(-1, 1, 4)
        self.tints = rng.uniform(-1, 1, self._materials.shape)

    def step(self) -> None:
        if self.backdrop:
            self.backdrop.step()
        if self._noise.camera:
            self.pose = np.clip(self._rng.normal(self.pose, DRIFT), -1, 1)
        if self._noise.colour:
            self.tints = np.clip(self._rng.normal(self.tints, DRIFT), -1, 1)

    def draw(self) -> NDArray[np.uint8]:
        physics = self._physics
        if self._noise.colour:
            tints = self._noise.colour.scale * self.tints * self._painted[:, None]
            physics.model.mat_rgba[:, :3] = np.clip(self._materials + tints, 0, 1)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            physics.model.ptr,
            physics.data.ptr,
            self._option,
            None,
            self._camera,
            everything,
            self._scene,
        )
        if self._noise.camera:
            self._move_camera(self._noise.camera.scale)
        with physics.contexts.gl.make_current() as context:
            context.call(self._render, physics.contexts.mujoco.ptr)
        height, width, _ = self._colour.shape
        # OpenGL's rows run upwards.
        picture = Image.frombuffer("RGB", (width, height), self._colour, "raw", "RGB", 0, -1)
        drawn = np.asarray(picture.reduce(OVERSAMPLING))
        if self.backdrop is None:
            return drawn
        # Where nothing is drawn the picture is black, so the background can simply be added.
        black = (np.asarray(picture.convert("L")) == 0).view(np.uint8) * np.uint8(255)
        empty = np.asarray(Image.fromarray(black).reduce(OVERSAMPLING)).repeat(3).astype(np.uint16)
        behind = self.backdrop.picture() * empty.reshape(drawn.shape) >> 8
        return np.asarray(np.minimum(drawn + behind, 255), np.uint8)

    def _render(self, context: Any) -> None:
        mujoco.mjr_render(self._view, self._scene, context)
        mujoco.mjr_readPixels(self._colour, None, self._view, context)

    def _move_camera(self, scale: float) -> None:
        """Swing about the point in view and roll, by up to `scale` right angles, and zoom."""
        eyes = self._scene.camera
        place, forward, up = (eyes[0].pos + eyes[1].pos) / 2, eyes[0].forward, eyes[0].up
        distance = float(np.linalg.norm(self._physics.data.subtree_com[0] - place))
        target = place + distance * forward
        axes = np.stack([up, np.cross(forward, up), forward])
        turn = Rotation.from_rotvec(scale * np.pi / 2 * self.pose[:3] @ axes)
        forward, up = turn.apply(np.stack([forward, up]))
        distance *= 1 + scale * (0.5 + self.pose[3])  # from half of it nearer to 1.5 of it farther
        for eye in eyes:
            eye.pos, eye.forward, eye.up = target - distance * forward, forward, up

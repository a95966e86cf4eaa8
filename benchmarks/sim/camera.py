"""What the simulated camera sees."""

import mujoco  # type: ignore[import-untyped]
import numpy as np
import PIL.Image
import PIL.ImageFilter

from .world import World

WIDTH, HEIGHT = 320, 240


def _add_shadows(world: World, view: mujoco.MjvScene) -> None:
    """Put a dark disc under each toy: it shows the toy's height at a fraction of a real shadow's cost."""
    for index, toy in enumerate(world.scene.toys):
        centre = world.position(index)
        centre[:2] += 0.008 * world.scene.light[:2]
        centre[2] = 0.0025 + 0.0003 * index  # just above the bin's floor, each disc at its own level
        size = np.array([toy.radius * (1.0 if toy.shape == "sphere" else 1.3), 0.0001, 0])
        colour = np.array([0, 0, 0, 0.2], dtype=np.float32)
        disc = view.geoms[view.ngeom]
        mujoco.mjv_initGeom(disc, mujoco.mjtGeom.mjGEOM_CYLINDER, size, centre, np.eye(3).ravel(), colour)
        disc.specular = 0
        view.ngeom += 1


def photograph(world: World, renderer: mujoco.Renderer) -> np.ndarray:
    renderer.update_scene(world.data, camera="head")
    _add_shadows(world, renderer.scene)
    return renderer.render()


def covered(picture: np.ndarray, cover: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The view through something of the colour `cover` that lies on the lens and lets some light in."""
    blurred = np.asarray(PIL.Image.fromarray(picture).filter(PIL.ImageFilter.GaussianBlur(25)))
    return np.clip(0.7 * cover + 0.3 * blurred + rng.normal(0, 3, picture.shape), 0, 255).astype(np.uint8)

"""Fetches models and checkpoints from the Hugging Face Hub, or from its cache."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import huggingface_hub

from egotsr_ros.core import ModelError
from egotsr_ros.core.errors import first_line, require_no_conflicts
from egotsr_ros.judges.card import is_checkpoint
from egotsr_ros.judges.migrations.cards import TRAINED_FILES

WITHOUT_CODE: dict[str, Any] = {
    "use_safetensors": True,
    "trust_remote_code": False,
    "attn_implementation": "sdpa",
}
"""For `from_pretrained`. A model's config could otherwise name code or a kernel to download and run."""


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Keep the libraries quiet while they load the model `name`, and turn their errors into one message."""
    huggingface_hub.logging.set_verbosity_error()
    if transformers := sys.modules.get("transformers"):
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
    try:
        yield
    except ModelError:
        raise
    except ImportError as error:
        require_no_conflicts()
        raise ModelError(
            f"the model {name} needs a library that is missing or too old: {first_line(error)}. "
            "`egotsr doctor` says what to install"
        ) from error
    except Exception as error:  # the Hub client, its HTTP library and safetensors share no base class
        raise ModelError(
            f"cannot download or read the model {name}: check the name or path, and the network "
            f"({first_line(error)})"
        ) from error


def model_file(name: str, revision: str, file: str) -> Path:
    """Return one file of a model's folder, or of its repository on the Hub."""
    if Path(name).is_dir():
        return Path(name, file)
    return Path(huggingface_hub.hf_hub_download(name, file, revision=revision or None))


def cached_revision(name: str) -> str:
    """Return the commit of a model that was just loaded by name; nothing for a folder."""
    found = None
    with suppress(ValueError):  # It is a path, perhaps on the machine that trained a whole model.
        found = None if Path(name).is_dir() else huggingface_hub.try_to_load_from_cache(name, "config.json")
    return Path(found).parent.name if isinstance(found, str) else ""


def download_description(name: str) -> Path | None:
    """Return a cached folder with a checkpoint on the Hub, or else with the model's `config.json`.

    If neither can be had, loading it as a model says more.
    """
    with suppress(Exception), fetching(name):
        files = ["judge.*", "backbone.*", TRAINED_FILES, "model/*", "config.json"]
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))
    return None


def download_checkpoint(name: str) -> Path | None:
    """Return the cached copy of a checkpoint on the Hub, if it is one."""
    folder = download_description(name)
    return folder if folder and is_checkpoint(folder) else None

"""What a user takes away from a run."""

from unlearn_core.errors import InputError
from unlearn_core.store.files import Folder, arrays_content

ID_LISTS = {"forget": "forgotten", "retain": "retained", "train": "training", "val": "validation", "test": "test"}


def exported_weights(files: Folder, role: str = "unlearned") -> bytes:
    """As safetensors, with the names and the other tensors of the user's checkpoint."""
    if not files.has("export"):
        return files.read_bytes(files.arrays_path(role))
    names = files.read_notes("export")
    weights = {names.get(name, name): value for name, value in files.read_arrays(role).items()}
    return arrays_content(weights | files.read_arrays("export"), files.read_notes(role))


def exported_ids(files: Folder, which: str, variant: str | None = None) -> str:
    """One a line, as `forget.ids` and `data.train_ids` take them."""
    if not files.has("splits"):
        raise InputError("This run has no ids of its own. If it is a comparison, give one of the runs inside it.")
    if which == "memory":
        if not files.has("memory"):
            raise InputError("This run has no replay memory. A continual run has, and so has one that builds on it.")
        memory = files.read_table("memory")
        return "".join(f"{name}\n" for name in (memory[memory["variant"] == variant] if variant else memory)["id"])
    table = files.read_table("splits")
    forgotten, trained = table["id"].isin(files.read_table("forgotten")["id"]), table["split"] == "train"
    chosen = {"forget": forgotten, "retain": trained & ~forgotten}.get(which, table["split"] == which)
    return "".join(f"{name}\n" for name in table["id"][chosen])

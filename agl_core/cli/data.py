"""`agl data`"""

from pathlib import Path
from typing import Annotated

import typer

from agl_core.cli.options import UnusedDeviceOption, validate_device
from agl_core.cli.output import print_note, show_progress_bar
from agl_core.errors import AglError
from agl_core.paths import get_data_directory
from agl_core.utils.temporary_files import remove_orphans

commands = typer.Typer(help="List and import datasets.")


@commands.command("list")
def list_datasets(device: UnusedDeviceOption = None) -> None:
    """List the datasets, and report those that are not downloaded or are damaged."""
    from agl_core.data.dataset import describe_dataset
    from agl_core.data.registry import is_available_locally, list_dataset_names, load_dataset

    validate_device(device)
    remove_orphans(get_data_directory())
    for name in list_dataset_names():
        try:
            description = (
                describe_dataset(load_dataset(name).header)
                if is_available_locally(name)
                else "downloaded when first used"
            )
        except AglError as error:
            description = str(error)
        print(f"{name:15} {description}")


@commands.command("import")
def import_dataset(
    directory: Annotated[Path, typer.Argument(help="A directory or zip with a subdirectory for each class.")],
    name: Annotated[
        str | None, typer.Option(help="A standard dataset's name, such as cifar10, or a new one.")
    ] = None,
    size: Annotated[int | None, typer.Option(help="The side length to scale images to, in pixels.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a dataset of that name.")] = False,
    handwriting: Annotated[
        bool, typer.Option("--handwriting", help="Crop and centre the ink of each image, as in MNIST.")
    ] = False,
    device: UnusedDeviceOption = None,
) -> None:
    """Import a directory of images as a named dataset."""
    from agl_core.data.dataset import describe_dataset
    from agl_core.data.importing import import_images

    validate_device(device)
    with show_progress_bar("Reading images") as progress:
        imported = import_images(directory, name, size, overwrite, progress, handwriting)
    print_note(imported.ignored_message)
    print(f"{imported.data.name}: {describe_dataset(imported.data.header)}")
    print("Classes:", ", ".join(imported.data.classes))

"""Execute a chapter and store its outputs."""

import sys
import tempfile
import time
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

# The same on every machine, so that executing a notebook changes it only where its results change.
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}


def execute_notebook(path: Path) -> bool:
    """Execute the notebook in place and return whether it succeeded. A failure changes nothing."""
    start_time = time.perf_counter()
    notebook = nbformat.read(path, as_version=4)
    # An empty working directory shows that the chapter runs without the repository.
    with tempfile.TemporaryDirectory() as directory:
        client = NotebookClient(
            notebook, kernel_name="python3", record_timing=False, coalesce_streams=True
        )
        if sys.platform != "win32":  # a private socket, rather than an unencrypted TCP port
            client.config.KernelManager.update(transport="ipc", ip=f"{directory}/kernel")
        try:
            client.execute(cwd=directory)
        except (CellExecutionError, DeadKernelError) as error:
            print(f"{path.name} failed:\n{error}", file=sys.stderr)
            return False
    notebook.metadata = nbformat.from_dict(METADATA)
    notebook.nbformat_minor = 5  # the first version with cell ids
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        cell.metadata.pop("execution", None)
    nbformat.write(notebook, path)
    print(f"{path.name} ran in {time.perf_counter() - start_time:.0f} s", flush=True)
    return True

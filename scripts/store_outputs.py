"""Copy the outputs of the executed notebooks into `notebooks/`, so that those read without being run."""

from pathlib import Path

import nbformat

# The others read a corpus that the user names, whose text must not be committed.
STORED = {"demo": "00_*", "cpu": "0[1345678]_*"}

for profile, pattern in STORED.items():
    for path in Path("notebooks").glob(f"{pattern}.ipynb"):
        notebook = nbformat.read(path, 4)
        executed = nbformat.read(Path("results", profile, path), 4)
        outputs = {cell.id: cell.get("outputs") for cell in executed.cells}
        for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
            cell.execution_count = count
            cell.outputs = [output for output in outputs[cell.id] if output.output_type != "stream"]
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = count
        nbformat.write(notebook, path)

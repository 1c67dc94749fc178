# conda env create -f environment.yml && conda activate dmon-kit
name: dmon-kit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - anywidget
  - beautifulsoup4
  - cloudpickle
  - filelock
  - huggingface_hub
  - ipykernel
  - ipywidgets
  - jinja2
  - jupyterlab
  - matplotlib-base
  - networkx
  - numpy
  - pandas
  - papermill
  - platformdirs
  - pooch
  - pydantic
  - pysbd
  - python-graphviz
  - pytorch
  - pyyaml
  - regex
  - safetensors
  - scikit-learn
  - scipy
  - seaborn-base
  - tabulate
  - tqdm
  - transformers
  - typer
  - pip
  - pip:
      - -e .  # the kit itself; pip checks the rest against the ranges in pyproject.toml

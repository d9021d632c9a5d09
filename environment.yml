# The dependencies are listed once, in pyproject.toml.
name: disease-focus
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - torch==2.13.0
      - --editable .[dev]

# From the root of the repository: conda env create -f environment.yml
name: fsdelib
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14  # POT has no build for 3.15
  - pip
  # pyproject.toml lists the libraries, some at versions that conda-forge does not have yet.
  - pip:
      - -e .[book,test]

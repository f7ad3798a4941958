name: radshear
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pytorch-cpu
  - torchvision
  - pip:
      - -e .

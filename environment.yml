name: fmha-workbench
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  # Kernels: LLVM 23 disassembles all that Triton emits for gfx1250.
  - clangxx=22
  - lld=22
  - libllvm23
  # The native modules
  - cxx-compiler
  - cmake
  - nanobind
  - ninja
  - scikit-build-core
  # Tables and notebooks
  - ipywidgets
  - jupyterlab
  - matplotlib-base
  - nbval
  - numpy
  - pandas
  # The workbench itself, with hip-python and Triton from PyPI
  - pip:
      - --editable .[hip,triton]

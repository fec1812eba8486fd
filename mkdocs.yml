site_name: armnn
theme: readthedocs
strict: true
use_directory_urls: false  # The site also opens from a disk.
exclude_docs: "*.py"

validation:
  omitted_files: warn
  unrecognized_links: warn
  absolute_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core/src, plugins/armnn-generate/src]
          options:
            heading_level: 3
            show_root_heading: true
            show_if_no_docstring: true
            show_signature_annotations: true
            show_source: false
            merge_init_into_class: true
            filters: public

nav:
  - index.md
  - install.md
  - Guides:
      - guides/classify.md
      - guides/embed.md
      - guides/chat.md
      - guides/switch.md
      - guides/move.md
      - guides/quantise.md
      - guides/ship.md
      - guides/backend.md
      - guides/quantised-backend.md
  - Reference:
      - cli.md
      - api.md
      - signatures.md
      - sizes.md
      - generate.md
      - tflite.md
      - onnx.md
      - operators.md
      - numerics.md
      - cpuacc.md
      - gpuacc.md
      - memory.md
      - plugins.md
      - reliability.md
  - Figures:
      - performance.md
      - operator-performance.md
      - arm.md
      - x86.md
      - gpu-performance.md
  - architecture.md
  - changelog.md

site_name: cpe
site_description: Find the best matching, spanning tree or path from noisy measurements.

theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]

validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., plugins]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_"]

nav:
  - Start here: index.md
  - Tutorials:
      - Airlines and destinations: tutorial.md
      - Clients and servers: latency.md
  - How to:
      - choosing.md
      - spaces.md
      - paths.md
      - studies.md
      - files.md
      - cli.md
      - plots.md
      - complexity.md
      - compare.md
      - plugins.md
  - Theory:
      - guarantees.md
      - paper.md
      - oracle-methods.md
  - Benchmarks:
      - benchmarks/samples.md
      - benchmarks/validity.md
      - benchmarks/peers.md
      - benchmarks/paper.md
      - benchmarks/structure.md
      - benchmarks/oracles.md
      - benchmarks/storage.md
      - benchmarks/scaling.md
      - benchmarks/pictures.md
  - Reference:
      - reference.md
      - architecture.md
      - contributing.md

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
      - Compressors on shared files: compressors.md
      - Clients and servers: latency.md
      - A chain of relays: relays.md
  - Measuring:
      - measuring.md
      - choosing.md
      - cases.md
      - decisions.md
      - studies.md
      - workers.md
      - results.md
      - plots.md
      - files.md
      - cli.md
  - Spaces:
      - spaces.md
      - paths.md
  - Research:
      - complexity.md
      - compare.md
      - paper.md
  - Extending:
      - plugins.md
      - learners.md
      - noise.md
  - Why it is right:
      - guarantees.md
      - proof-cases.md
      - proof-decisions.md
      - oracle-methods.md
      - space-methods.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/samples.md
      - benchmarks/cases.md
      - benchmarks/decisions.md
      - benchmarks/peers.md
      - benchmarks/paper.md
      - benchmarks/validity.md
      - benchmarks/cases_validity.md
      - benchmarks/late.md
      - benchmarks/answers.md
      - benchmarks/sizes.md
      - benchmarks/constrained.md
      - benchmarks/workers.md
      - benchmarks/structure.md
      - benchmarks/oracles.md
      - benchmarks/storage.md
      - benchmarks/files.md
      - benchmarks/scaling.md
      - benchmarks/pictures.md
  - Reference:
      - glossary.md
      - reference.md
      - file-format.md
      - architecture.md
      - contributing.md

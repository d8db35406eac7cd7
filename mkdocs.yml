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
      - tutorials/assignment.md
      - tutorials/compressors.md
  - How-to:
      - Set up a search:
          - how-to/measuring.md
          - how-to/choosing.md
          - how-to/cases.md
          - how-to/decisions.md
          - how-to/latencies.md
          - how-to/quantiles.md
      - Ask another question:
          - how-to/limits.md
          - how-to/ranking.md
          - how-to/regression.md
      - Run real measurements:
          - how-to/studies.md
          - how-to/workers.md
          - how-to/failures.md
          - how-to/history.md
          - how-to/plots.md
      - Work with other tools:
          - how-to/sklearn.md
          - how-to/inspect.md
          - how-to/logs.md
          - how-to/simpy.md
          - how-to/mip.md
      - Do research:
          - how-to/complexity.md
          - how-to/compare.md
      - Extend cpe:
          - how-to/plugins.md
          - how-to/learners.md
          - how-to/noise.md
          - how-to/questions.md
  - Reference:
      - reference/glossary.md
      - reference/results.md
      - reference/spaces.md
      - reference/paths.md
      - reference/cases.md
      - reference/questions.md
      - reference/running.md
      - reference/files.md
      - reference/cli.md
      - reference/file-format.md
      - reference/api.md
  - Explanation:
      - explanation/guarantees.md
      - explanation/checks.md
      - explanation/budget.md
      - explanation/proof-arms.md
      - explanation/proof-intervals.md
      - explanation/proof-studies.md
      - explanation/proof-cases.md
      - explanation/proof-decisions.md
      - explanation/proof-questions.md
      - explanation/proof-quantiles.md
      - explanation/paper.md
      - explanation/oracle-methods.md
      - explanation/space-methods.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/samples.md
      - benchmarks/cases.md
      - benchmarks/decisions.md
      - benchmarks/decisions_misfit.md
      - benchmarks/decisions_large.md
      - benchmarks/questions.md
      - benchmarks/budget.md
      - benchmarks/peers.md
      - benchmarks/grids.md
      - benchmarks/paper.md
      - benchmarks/validity.md
      - benchmarks/cases_validity.md
      - benchmarks/misuse.md
      - benchmarks/late.md
      - benchmarks/answers.md
      - benchmarks/sizes.md
      - benchmarks/constrained.md
      - benchmarks/mip.md
      - benchmarks/workers.md
      - benchmarks/structure.md
      - benchmarks/oracles.md
      - benchmarks/storage.md
      - benchmarks/files.md
      - benchmarks/scaling.md
      - benchmarks/pictures.md
  - The project:
      - changelog.md
      - architecture.md
      - contributing.md

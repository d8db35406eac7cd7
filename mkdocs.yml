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
      - Airlines and destinations: tutorials/assignment.md
      - Compressors on shared files: tutorials/compressors.md
      - Clients and servers: tutorials/latency.md
      - A chain of relays: tutorials/relays.md
  - Measuring:
      - how-to/measuring.md
      - how-to/choosing.md
      - how-to/cases.md
      - how-to/quantiles.md
      - how-to/decisions.md
      - how-to/studies.md
      - how-to/history.md
      - how-to/workers.md
      - how-to/failures.md
      - reference/results.md
      - how-to/plots.md
      - reference/files.md
      - reference/cli.md
  - Other tools:
      - how-to/inspect.md
      - how-to/sklearn.md
      - how-to/simpy.md
      - how-to/lm-eval.md
      - how-to/promptfoo.md
      - how-to/hyperfine.md
  - Other questions:
      - how-to/limits.md
      - how-to/ranking.md
      - how-to/regression.md
      - reference/questions.md
  - Spaces:
      - reference/spaces.md
      - reference/paths.md
      - how-to/mip.md
  - Research:
      - how-to/complexity.md
      - how-to/compare.md
      - explanation/paper.md
  - Extending:
      - how-to/plugins.md
      - how-to/learners.md
      - how-to/noise.md
  - Why it is right:
      - explanation/guarantees.md
      - explanation/checks.md
      - explanation/proof-cases.md
      - explanation/proof-decisions.md
      - explanation/proof-questions.md
      - explanation/proof-quantiles.md
      - explanation/budget.md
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
  - Reference:
      - reference/glossary.md
      - reference/api.md
      - reference/file-format.md
      - architecture.md
      - contributing.md

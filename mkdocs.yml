site_name: peakdriver
# The pages then open from the file system too.
use_directory_urls: false
theme:
  # Nothing is loaded from the network.
  font: false
  features: [navigation.sections, content.code.copy]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [workflow]
          options:
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            members_order: source
            filters: ["!^_"]
            docstring_options:
              # A return value is one paragraph, not a list of items.
              returns_multiple_items: false
              returns_named_value: false
nav:
  - Overview: index.md
  - Guide:
      - tutorial.md
      - guide/assays.md
      - guide/regions.md
      - guide/motifs.md
      - guide/contrasts.md
      - guide/studies.md
      - guide/cohorts.md
      - guide/study-outputs.md
      - guide/questions.md
      - guide/elements.md
      - guide/copy-number.md
      - guide/survival.md
      - guide/pools.md
      - guide/report.md
      - guide/clusters.md
      - python.md
      - guide/coming-from.md
  - Reference:
      - reference/commands.md
      - config.md
      - reference/peak-outputs.md
      - reference/inputs.md
      - reference/outputs.md
      - reference/formats.md
      - reference/limits.md
      - reference/api.md
  - Methods:
      - methods/peak-model.md
      - methods/call-filters.md
      - methods/selection-model.md
  - Benchmarks:
      - benchmarks/peaks.md
      - benchmarks/regions.md
      - benchmarks/contrasts.md
      - benchmarks/studies.md
      - benchmarks/selection.md
      - benchmarks/questions.md
      - benchmarks/speed.md
  - contributing.md

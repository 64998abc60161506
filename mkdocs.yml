site_name: symcount
site_description: Derive, verify, fit and test count time series from their recursion.
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guide:
      - language.md
      - catalogue.md
      - deriving.md
      - verifying.md
      - fitting.md
      - testing.md
      - studies.md
      - data.md
      - command-line.md
      - from-r.md
  - Evidence:
      - errata.md
      - size-and-power.md
      - coverage.md
      - performance.md
  - Reference:
      - mathematics.md
      - limits.md
      - api.md
      - architecture.md

site_name: odni_torch
use_directory_urls: false
theme:
  name: material
  font: false
  features: [navigation.sections]
hooks: [scripts/manual.py]
markdown_extensions: [tables, pymdownx.superfences]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            extensions: [scripts/manual.py:CompletedDocstrings]
            filters: ["!^_", "!^(of|among|keywords|refuse|for_storage|export|facts|saving|archive_name|kind|files|format_version)$"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - index.md
  - Guide:
      - guide/tutorial.md
      - guide/reading-files.md
      - guide/intraday.md
      - guide/links.md
      - guide/systemic.md
      - guide/connectedness.md
      - guide/risk.md
      - guide/stress.md
      - guide/monitoring.md
      - guide/reports.md
      - guide/monte-carlo.md
      - guide/gpus-and-clusters.md
      - guide/glossary.md
  - Reference:
      - reference/api.md
      - reference/commands.md
      - reference/file-layouts.md
      - reference/folders.md
      - reference/figures.md
      - reference/networks.md
      - reference/validation.md
      - reference/compare.md
      - reference/method.md
      - reference/departures.md
      - reference/systemic.md
      - reference/connectedness.md
      - reference/risk.md
      - reference/stress.md
      - reference/monitoring.md
      - reference/forecasting.md
      - reference/studies.md
      - reference/simulation.md
      - reference/baselines.md
      - reference/clusters.md
  - Evidence:
      - evidence/calibration.md
      - evidence/contagion.md
      - evidence/validation.md
      - evidence/systemic.md
      - evidence/connectedness.md
      - evidence/risk.md
      - evidence/stress.md
      - evidence/crises.md
      - evidence/method-comparison.md
      - evidence/odni-replication.md
      - evidence/monitor-replication.md
      - evidence/performance.md
  - development.md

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
            filters: ["!^_", "!^(of|among|keywords|refuse|from_version_1|export|facts|saving|archive_name|kind|files|format_version)$"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

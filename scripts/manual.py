"""What mkdocs needs beyond the pages: docstrings as `help` shows them, and each command's flags."""

import inspect
import io

import griffe
from rich.console import Console

import odni_torch as odni
from odni_torch.cli.app import build_app


class CompletedDocstrings(griffe.Extension):
    """A verb's docstring and defaults come from its options at import, which reading the source would miss."""

    def on_function_instance(self, *, func, **_):
        public = getattr(odni, func.name, None) if func.name in odni.__all__ else None
        if public and public.__module__ == func.parent.path:
            func.docstring.value = inspect.getdoc(public)
            for name, parameter in inspect.signature(public).parameters.items():
                if parameter.default is not parameter.empty:
                    func.parameters[name].default = repr(parameter.default)


def on_page_markdown(markdown, **_):
    """Put every command's help in place of the marker."""
    marker = "<!-- every command's help -->"
    if marker not in markdown:
        return markdown
    app, sections = build_app(), []
    for name in (name for name in app if not name.startswith("-")):
        text = io.StringIO()
        app.help_print([name], console=Console(file=text, width=100))
        sections.append(f"## odni {name}\n\n```text\n{text.getvalue()}```\n")
    return markdown.replace(marker, "\n".join(sections))

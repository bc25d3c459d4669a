"""Fill the templates. A page is one file that needs no network, and users' text stays text."""

import base64
import io
import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ..core.files import atomic_path

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plain(text: str) -> str:
    """Prepare a user's text for a figure, where dollars begin formulas and controls break XML."""
    return "".join(x if x.isprintable() else " " for x in text).replace("$", r"\$")


def svg(figure: "Figure") -> str:
    """Render a figure as SVG. Its text stays text, so a browser shows scripts Matplotlib lacks."""
    from matplotlib import rc_context  # It is slow to import, and a page may have no new figure.

    buffer = io.StringIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "page"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def embedded(figure: "Figure | str", description: str) -> Markup:
    """Return an image element that holds the figure, or what `svg` made of it."""
    drawing = figure if isinstance(figure, str) else svg(figure)
    element = Markup('<img alt="{}" src="data:image/svg+xml;base64,{}">')
    return element.format(description, base64.b64encode(drawing.encode()).decode())


def _with_code(text: str) -> Markup:
    """Set as code what the terminal shows between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"embedded": embedded, "with_code": _with_code}


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: Path, template: str, **values: object) -> None:
    page = render(template, **values)
    with atomic_path(path) as partial:
        partial.write_text(page, "utf-8", errors="replace")

"""The frame that the HTML pages share."""

from collections.abc import Iterable

_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .8rem; text-align: left; border-bottom: 1px solid #ddd }
img { max-width: 100% } p { margin: .3rem 0; color: #444 } table + p { margin-top: 1rem }
"""


def page_of(title: str, parts: Iterable[str], style: str = "") -> str:
    head = f'<meta charset="utf-8"><title>{title}</title><style>{_STYLE}{style}</style>'
    body = "\n".join(parts)
    return f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'

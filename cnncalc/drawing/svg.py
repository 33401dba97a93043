"""What every picture shares: elements whose text stays text, a light and a dark theme, and the width of a label."""

from __future__ import annotations

from collections.abc import Mapping
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

from cnncalc.report.escape import printable

THEMES = ("auto", "light", "dark")
FONT_SIZE = 12

# A class for each hue fills a shape with the first colour and outlines it with the second.
LIGHT_HUES = {
    "blue": ("#cfe2fb", "#2f6fc4"),
    "orange": ("#fde0bf", "#c26a12"),
    "green": ("#cdeed6", "#2b8a4b"),
    "purple": ("#e3d9fa", "#7452c7"),
    "red": ("#fbd5da", "#c8445a"),
    "teal": ("#c6ecee", "#17858d"),
    "yellow": ("#f8efbd", "#94800f"),
    "grey": ("#e8ebef", "#6b7683"),
}
_DARK_HUES = {
    "blue": ("#1f4170", "#7db1f5"),
    "orange": ("#613c14", "#f0a95b"),
    "green": ("#1b4a2d", "#6fcf8f"),
    "purple": ("#3f2f70", "#b39df2"),
    "red": ("#622632", "#f28d9d"),
    "teal": ("#14494e", "#5fccd3"),
    "yellow": ("#4c4413", "#d9c552"),
    "grey": ("#323a45", "#9aa5b2"),
}
# In ems, a little over Arial's, so that a font that stands in for it fits too.
_WIDTHS = (
    dict.fromkeys(map(chr, range(32, 127)), 0.6)
    | dict.fromkeys("ABCDEGHKNOPQRSUVXY&", 0.76)
    | dict.fromkeys("fijlrtI.,:;'!|/\\()[]- ·", 0.36)
    | dict.fromkeys("mwMW@%…", 1.0)
    | {"×": 0.66}
)


def element(parent: Element | None, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    """A new last child of `parent`. `class_` is written `class`, and `text_anchor` `text-anchor`."""
    written = {
        name.rstrip("_").replace("_", "-"): printable(value) if isinstance(value, str) else number(value)
        for name, value in attributes.items()
    }
    made = Element(tag, written) if parent is None else SubElement(parent, tag, written)
    made.text = text and printable(text)
    return made


def number(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0")


def canvas(width: float, height: float, title: str, theme: str = "auto") -> Element:
    """An empty picture on paper of its own, since in an <img> it can't know the colour of the page behind it."""
    root = element(
        None,
        "svg",
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {number(width)} {number(height)}",
        font_family="Arial, Helvetica, 'Liberation Sans', sans-serif",
        font_size=FONT_SIZE,
        role="img",
    )
    element(root, "title", title)
    element(root, "style", _style_sheet(theme))
    element(root, "rect", class_="paper", width=width, height=height, rx=8)
    return root


def svg_text(root: Element) -> str:
    """The file, with a line for each child of the root."""
    root.text = "\n"
    for child in root:
        child.tail = "\n"
    return tostring(root, encoding="unicode") + "\n"


def text_width(text: str, size: float = FONT_SIZE, bold: bool = False) -> float:
    """An estimate that errs on the wide side: the viewer picks the font, so there is nothing to measure."""
    ems = sum([_WIDTHS.get(each) or (1.3 if east_asian_width(each) in "WF" else 0.95) for each in printable(text)])
    return ems * size * (1.07 if bold else 1)


def _style_sheet(theme: str) -> str:
    """Plain class rules with no variables, which slide and drawing programs can read."""
    light = _rules("#ffffff", "#1c2430", "#525d6b", "#dde1e6", LIGHT_HUES)
    dark = _rules("#161b22", "#e9edf2", "#b9c2cd", "#343c47", _DARK_HUES)
    return {"light": light, "dark": dark, "auto": f"{light} @media (prefers-color-scheme:dark){{{dark}}}"}[theme]


def _rules(paper: str, ink: str, muted: str, faint: str, hues: Mapping[str, tuple[str, str]]) -> str:
    return (
        f".paper{{fill:{paper}}} .ink{{fill:{ink}}} .muted{{fill:{muted}}} "
        f".line{{fill:none;stroke:{muted}}} .faint{{fill:none;stroke:{faint}}} "
        + " ".join(f".{name}{{fill:{fill};stroke:{outline}}}" for name, (fill, outline) in hues.items())
    )

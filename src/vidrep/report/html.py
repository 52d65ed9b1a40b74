"""Self-contained HTML pages, in which every value is escaped."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from vidrep.core.files import write_text


def write_page(path: Path, template: str, /, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("vidrep.report"), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["embedded"] = _embedded
    write_text(path, environment.get_template(f"{template}.html.jinja").render(**values))


def _embedded(image: bytes | Path) -> str:
    data = image.read_bytes() if isinstance(image, Path) else image
    kind = "gif" if data.startswith(b"GIF") else "png"
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"

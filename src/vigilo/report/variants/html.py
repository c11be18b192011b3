"""Several runs as one HTML file that opens from disk."""

from typing import TextIO

from vigilo.report.formats import html
from vigilo.report.html.rendering import Assets, environment
from vigilo.report.variants.view import VariantsView

TITLE = html.TITLE


def write(view: VariantsView, out: TextIO) -> None:
    out.writelines(environment().get_template("variants_file.html").generate(view=view, assets=Assets.shared_and()))

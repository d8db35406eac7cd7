"""The demo's paragraphs."""

import re
import textwrap


def paragraph(label: str, text: str) -> None:
    """Print text that is wrapped beside a label."""
    # Non-breaking spaces keep the two ends of a link on one line.
    text = re.sub(" ([–→]) ", "\xa0\\1\xa0", text)
    margin = " " * (3 + len(label))
    lines = textwrap.fill(text, 80, initial_indent=f"   {label}", subsequent_indent=margin)
    print(lines.replace("\xa0", " "))

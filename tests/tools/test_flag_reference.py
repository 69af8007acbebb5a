import re
import sys

from support.commands import BIN, ROOT, output_of


def flags_by_command(page):
    """Only the flags count, as CLI11's releases lay the help out differently."""
    sections = [section.partition("\n") for section in page.split("\n## ")[1:]]
    return {title: set(re.findall(r"--[a-z][\w-]*", text)) for title, _, text in sections}


def test_the_page_has_every_flag():
    wanted = flags_by_command(output_of(sys.executable, ROOT / "scripts/flag_reference.py", BIN))
    assert "--calibration" in wanted["`knapper compile`"]
    assert flags_by_command((ROOT / "docs/flags.md").read_text()) == wanted

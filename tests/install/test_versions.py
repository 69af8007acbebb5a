"""What configuring says of tools that will not do."""

import subprocess

import pytest
from support.commands import ROOT


@pytest.mark.parametrize(
    ("version", "message"),
    [
        ("1.11.0", "flatc 1.11.0 is too old: Knapper needs 1.12 or later. Install a newer one"),
        ("99.1.0", "KNAPPER_FLATBUFFERS_INCLUDE to a pair of one version"),
    ],
)
def test_a_wrong_flatc_is_named(tmp_path, version, message):
    flatc = tmp_path / "flatc"
    flatc.write_text(f"#!/bin/sh\necho flatc version {version}\n")
    flatc.chmod(0o755)
    words = ["cmake", "-GNinja", "-S", ROOT, "-B", tmp_path / "build", f"-DKNAPPER_FLATC={flatc}"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert result.returncode != 0 and message in " ".join(result.stderr.split())

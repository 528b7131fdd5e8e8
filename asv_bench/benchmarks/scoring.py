"""`csm run` on tables of images for the demo model: small, large, and ten times that."""

import contextlib
import io
import subprocess
import sys
from pathlib import Path

import numpy as np

from csm.cli import main

DIGITS = Path(__file__).resolve().parents[2] / "examples" / "digits"
FORMATS, ROWS = ["csv", "jsonl", "parquet"], [100, 50_000, 500_000]


class Score:
    params = (FORMATS, ROWS)
    param_names = ("format", "rows")
    timeout = 300

    def setup_cache(self):
        from csm.cli.tables.writing import table_writer

        images = np.load(DIGITS / "images.npy")[:100]
        for suffix in FORMATS:
            for rows in ROWS:
                part = np.tile(images, (min(rows, 10_000) // 100, 1, 1))
                with table_writer(Path(f"{rows}.{suffix}")) as write:
                    for start in range(0, rows, len(part)):
                        write({"id": start + np.arange(len(part)), "images": part})

    def setup(self, suffix, rows):
        files = "-i", f"@{rows}.{suffix}", "-o", f"scores.{suffix}"
        self.command = ["run", str(DIGITS / "model"), *files, "--keep=id", "--batch-size=1000"]

    def time_command(self, suffix, rows):
        subprocess.run(
            [sys.executable, "-m", "csm", *self.command], check=True, capture_output=True
        )

    def peakmem_command(self, suffix, rows):
        with contextlib.redirect_stdout(io.StringIO()):
            assert main(self.command) == 0

"""star-fetch: download Sentinel-2 scenes and CDL labels."""

import logging
import shlex
import sys

from stargeo.cli.faults import one_line_faults
from stargeo.config import CONFIG_DIR, compose


def main() -> None:
    """Download, and say what there is."""
    with one_line_faults():
        if {"-h", "--help"} & set(sys.argv) or len(sys.argv) == 1:
            print((CONFIG_DIR / "fetch.yaml").read_text().partition("\n_allowed_")[0], end="")
            return
        settings = compose(*sys.argv[1:], name="fetch")
        from stargeo.fetch.download import Download

        logging.basicConfig(format="%(message)s")
        download = Download(**settings)
        items = download.run(shlex.join(["star-fetch", *sys.argv[1:]]))
        for item in items:
            print(f"{item.day}  {item.cloud:3.0f}% cloud  {item.name}")
        where = "would be downloaded to" if download.dry_run else "are in"
        print(f"{len(items)} scene(s) {where} {download.root / 'sentinel2'}")

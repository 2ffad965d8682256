"""star-fetch: download Sentinel-2 scenes and CDL labels."""

import logging
import shlex
import sys

from stargeo.cli.faults import one_line_faults
from stargeo.cli.usage import asks_for_help, print_usage
from stargeo.config import compose


def main() -> None:
    """Download, and say what there is."""
    with one_line_faults():
        if asks_for_help():
            return print_usage("fetch")
        settings = compose(*sys.argv[1:], name="fetch")
        from stargeo.fetch.download import Download

        logging.basicConfig(format="%(message)s")
        download = Download(**settings)
        items = download.run(shlex.join(["star-fetch", *sys.argv[1:]]))
        for item in items:
            print(f"{item.day}  {item.cloud:3.0f}% cloud  {item.name}")
        where = "would be downloaded to" if download.dry_run else "are in"
        print(f"{len(items)} scene(s) {where} {download.root / 'sentinel2'}")

#!/usr/bin/env python3
"""Download the files that convert.py reads from the Hugging Face hub.

The hub client's own settings apply: HF_ENDPOINT, HF_HUB_OFFLINE, its timeouts, and proxies.
"""

import argparse
import sys
from pathlib import Path

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")


def download(repository: str, folder: Path) -> None:
    # A download retries for a long time. This asks once, so an unreachable hub fails quickly.
    get_hf_file_metadata(hf_hub_url(repository, FILES[0]), timeout=constants.HF_HUB_ETAG_TIMEOUT)
    for name in FILES:
        # Each file gets its name only once it is whole.
        hf_hub_download(repository, name, local_dir=folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", help="such as HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    try:
        download(args.repository, args.folder)
    except Exception as error:  # the errors of the client's transports have no common base
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        sys.exit(f"{parser.prog}: cannot download {args.repository}: {cause}")


if __name__ == "__main__":
    main()

"""A FUSE filesystem whose folders report the figures that a test gives them.

    made_up_disk.py MOUNT_POINT SUBTYPE FIGURES

FIGURES is a JSON file, read for each call, with the fields of statvfs for each folder's name.
"""

import errno
import json
import stat
import sys
from pathlib import Path

import mfusepy


class MadeUpDisk(mfusepy.Operations):
    use_ns = True

    def __init__(self, figures: Path) -> None:
        self.figures = figures

    def init(self, path: str) -> None:
        print("mounted", flush=True)

    def getattr(self, path: str, fh: int | None = None) -> dict[str, int]:
        return {"st_mode": stat.S_IFDIR | 0o755, "st_nlink": 2}

    def statfs(self, path: str) -> dict[str, int]:
        figures = json.loads(self.figures.read_text()).get(path.strip("/"))
        if figures is None:
            raise OSError(errno.ENOENT, path)
        return {"f_bsize": 4096, "f_frsize": 4096, **figures}


if __name__ == "__main__":
    mount_point, subtype, figures = sys.argv[1:]
    mfusepy.FUSE(MadeUpDisk(Path(figures)), mount_point, foreground=True, subtype=subtype)

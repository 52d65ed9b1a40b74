"""Compare `vidrep import` of a robot dataset with decoding its frames and doing nothing more.

    python -m benchmarks.importing PATH [options of vidrep import]

PATH is a LeRobot dataset with videos, an HDF5 file or a Zarr folder. Each side runs in a process of
its own with one thread. Times are of the CPU and include start-up, and memory is the peak resident.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path


def decode(path: Path) -> None:
    if (path / "meta" / "info.json").exists():
        import av

        for video in sorted(path.rglob("*.mp4")):
            with av.open(video) as container:
                container.streams.video[0].codec_context.thread_count = 1
                for frame in container.decode(video=0):
                    if "--rgb" in sys.argv:
                        frame.to_ndarray(format="rgb24")
        return
    if path.is_dir():
        import zarr

        arrays = [array for _, array in zarr.open_group(path / "data", mode="r").arrays()]
    else:
        import h5py

        file, keys = h5py.File(path), []
        file.visit(keys.append)
        arrays = [file[key] for key in keys if isinstance(file[key], h5py.Dataset)]
    for array in (each for each in arrays if each.ndim == 4):
        rows = (array.chunks or [1])[0]
        for start in range(0, array.shape[0], rows):
            array[start : start + rows]


def measure(title: str, *words: str) -> float:
    process = subprocess.Popen([sys.executable, "-m", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{title} failed")
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{title:16} {seconds:6.1f} s {usage.ru_maxrss / 1024:6.0f} MiB", flush=True)
    return seconds


def main(path: str, *options: str) -> None:
    if "--decode" in options:
        decode(Path(path))
        return
    alone = measure("decoding", __spec__.name, path, "--decode")
    if Path(path, "meta", "info.json").exists():
        measure("decoding to RGB", __spec__.name, path, "--decode", "--rgb")
    with tempfile.TemporaryDirectory() as out:
        whole = measure("import", "vidrep", "import", path, "--out", out, "--workers=1", *options)
    print(f"import takes {whole / alone:.2f} times as long as decoding")


if __name__ == "__main__":
    main(*sys.argv[1:])

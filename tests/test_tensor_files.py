import subprocess
import sys

import torch

from vidrep.runs.tensors import load_tensors, save_tensors

# In another process, because a thread would not get between two reads of the file.
REPLACE_OFTEN = """
import itertools, os, sys
path, *versions = sys.argv[1:]
for number in itertools.count():
    os.link(versions[number % 2], path + ".new")
    os.replace(path + ".new", path)
"""


def test_a_file_that_is_being_replaced_is_read_as_one_whole_version(tmp_path):
    paths = [tmp_path / name for name in "abc"]
    for number, path in enumerate(paths):
        save_tensors(path, {"model": {"weight": torch.full((9,), number)}}, {"steps": number})
    seen = []
    with subprocess.Popen([sys.executable, "-c", REPLACE_OFTEN, *paths]) as writer:
        try:
            while min(seen.count(1), seen.count(2)) < 200:
                assert writer.poll() is None
                groups, notes = load_tensors(paths[0])
                assert groups["model"]["weight"].tolist() == [notes["steps"]] * 9
                seen += [notes["steps"]] if notes["steps"] else []
        finally:
            writer.kill()

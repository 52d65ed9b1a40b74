import re

import vidrep


def test_the_demo_goes_from_mp4_files_to_one_self_contained_page(cli, tmp_path):
    words = ("demo", "--out", tmp_path, "--frames", 300, "--steps", 2, "--rl-steps", 1)
    result = cli(*words)
    assert list(result["success"]) == ["random", "forward", "contrastive"]
    episodes = vidrep.open_dataset(tmp_path / "dataset").episodes
    assert [each.actions is not None for each in episodes[:11]] == [True, *[False] * 9, True]
    assert episodes[0].sources[0].endswith(".mp4")
    page = (tmp_path / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 9
    assert f"forward: {100 * result['success']['forward']:.0f}% success" in page
    assert f"finds the key in {100 * result['imitation_success']:.0f}%" in page
    assert len(list(tmp_path.glob("experiments/stages/pretrain-*"))) == 3  # imitation shares one
    assert cli(*words) == result

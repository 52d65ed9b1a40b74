import json

import pytest


@pytest.fixture
def tub(tmp_path, write_frames):
    def write(erased=(), change=lambda number: {}):
        folder, paths = tmp_path / "data" / "tub", ["catalog_0.catalog", "catalog_1.catalog"]
        write_frames(folder / "images", "{}_cam.png", [n for n in range(12) if n not in erased])
        records = [
            {"_index": n, "_session_id": "a", "_timestamp_ms": 1_700_000_000_000 + 50 * n}
            | {"cam/image_array": f"{n}_cam.png", "user/angle": n / 4, "user/throttle": 1.0}
            | {"user/mode": "user", **change(n)}
            for n in range(12)
        ]
        for path, own in zip(paths, (records[:8], records[8:]), strict=True):
            (folder / path).write_text("".join(json.dumps(each) + "\n" for each in own))
        head = [["cam/image_array", "user/angle"], ["image_array", "float"], {}, {}]
        index = {"paths": paths, "deleted_indexes": list(erased)}
        (folder / "manifest.json").write_text("\n".join(map(json.dumps, [*head, index])))
        return folder

    return write


def test_a_tub_needs_no_options(tub, imported, shown):
    dataset = imported(tub().parent)
    assert (shown(dataset), dataset.rate) == ([list(range(12))], 20)
    assert dataset.action_components == ["user/angle", "user/throttle"]
    assert dataset.episodes[0].actions.tolist() == [[n / 4, 1] for n in range(11)]
    assert imported(tub(), action="user/angle").episodes[0].actions[:2].tolist() == [0, 0.25]


@pytest.mark.parametrize(
    ("erased", "change", "expected"),
    [
        ([0, 5, 6], lambda n: {}, [range(1, 5), range(7, 12)]),
        ([], lambda n: {"_session_id": n > 3}, [range(4), range(4, 12)]),
        ([], lambda n: {"_timestamp_ms": 50 * n + 9000 * (n > 3)}, [range(4), range(4, 12)]),
    ],
)
def test_an_erased_record_a_new_drive_or_a_pause_ends_an_episode(
    tub, imported, shown, erased, change, expected
):
    dataset = imported(tub(erased, change))
    assert shown(dataset) == list(map(list, expected))
    assert dataset.episodes[1].actions[:, 0].tolist() == [n / 4 for n in expected[1][:-1]]


def test_the_times_of_a_conversion_give_no_rate(tub, imported):
    assert imported(tub(change=lambda n: {"_timestamp_ms": 3 * n})).rate is None


def test_the_stick_is_no_action_while_an_autopilot_drives(tub, imported):
    folder = tub(change=lambda n: {"user/mode": "local"} if n == 1 else {})
    assert imported(folder).episodes[0].actions[:3, 0].tolist() == [0, None, 0.5]


def test_a_damaged_tub_is_refused(tub, refusal):
    assert "lies outside" in refusal(tub(change=lambda n: {"cam/image_array": "../../x.png"}))
    ((folder := tub()) / "catalog_1.catalog").write_text('{"_index": 8, "user/')
    assert "catalog_1.catalog is damaged" in refusal(folder)

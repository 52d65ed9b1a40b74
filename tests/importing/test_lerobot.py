import io
import json
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

EPISODES = [[0, 1, 2, 3], [4, 5, 6], [7, 8, 9, 10, 11]]
CAMERAS = {"observation.images.wrist": 20, "observation.images.top": 0}  # added to the number shown
TEMPLATES = {
    "v2.1": (
        "rows/{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "films/{video_key}/{episode_chunk:03d}/episode_{episode_index:06d}.mp4",
    ),
    "v3.0": (
        "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
        "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
    ),
}


def png(frame):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "PNG")
    return {"bytes": file.getvalue(), "path": None}


@pytest.fixture
def lerobot(tmp_path, clip, write_video):
    def write(version="v3.0", dtype="video", episodes=EPISODES, codec="libx264", name="robot"):
        root, (data_path, video_path) = tmp_path / name, TEMPLATES[version]
        numbered, shared, records = list(enumerate(episodes)), version == "v3.0", []
        for file, group in enumerate([numbered[:1], numbered[1:]] if shared else zip(numbered)):
            fields = {"episode_chunk": file // 2, "episode_index": file}
            fields |= {"chunk_index": 0, "file_index": file}
            rows, first = [], 0
            for number, steps in group:
                record = {"episode_index": number, "length": len(steps)}
                record |= {"data/chunk_index": 0, "data/file_index": file}
                for key in CAMERAS:
                    record |= {f"videos/{key}/chunk_index": 0, f"videos/{key}/file_index": file}
                    record[f"videos/{key}/from_timestamp"] = first / 10 + 0.003
                    record[f"videos/{key}/to_timestamp"] = (first + len(steps)) / 10
                records.append(record)
                first += len(steps)
                rows += [
                    {"episode_index": number, "timestamp": np.float32(place / 10), "index": step}
                    | {"action": [step, -0.5], "observation.state": [step + 0.5, 1, 2]}
                    | {"next.reward": 0.5, "next.done": place > 0, "next.success": False}
                    for place, step in enumerate(steps)
                ]
            table = pa.Table.from_pylist(rows)
            for key, more in CAMERAS.items():
                frames = clip([(row["index"] + more) % 64 for row in rows])
                if dtype == "image":
                    table = table.append_column(key, pa.array(map(png, frames)))
                else:
                    path = root / video_path.format(video_key=key, **fields)
                    write_video(path, frames, codec, gop_size=4)
            (path := root / data_path.format(**fields)).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(table, path, row_group_size=5)
        (root / "meta" / "episodes" / "chunk-000").mkdir(parents=True)
        if shared:
            pq.write_table(
                pa.Table.from_pylist(records), root / "meta/episodes/chunk-000/0.parquet"
            )
        else:
            (root / "meta" / "episodes.jsonl").write_text("\n".join(map(json.dumps, records)))
        features = {key: {"dtype": dtype, "shape": [64, 96, 3]} for key in CAMERAS}
        features |= {key: {"dtype": "float32"} for key in ("action", "observation.state")}
        info = {"codebase_version": version, "fps": 10, "chunks_size": 2, "features": features}
        info |= {"data_path": data_path, "video_path": video_path}
        (root / "meta" / "info.json").write_text(json.dumps(info))
        return root

    return write


@pytest.mark.parametrize("dtype", ["video", "image"])
@pytest.mark.parametrize("version", TEMPLATES)
def test_a_plain_import_finds_everything(lerobot, imported, shown, capsys, version, dtype):
    root = lerobot(version, dtype)
    dataset = imported(root.parent)
    assert f"Read as LeRobot {version}" in capsys.readouterr().err
    assert (list(dataset.cameras), shown(dataset)) == (["top", "wrist"], EPISODES)
    second = dataset.episodes[1]
    assert second.actions.tolist() == [[4, -0.5], [5, -0.5]]
    assert second.inputs["state"].tolist() == [[4.5, 1, 2], [5.5, 1, 2], [6.5, 1, 2]]
    assert (second.rewards.tolist(), list(second.labels)) == ([0.5, 0.5], ["success"])
    chosen = imported(root, camera="wrist", input="observation.state[:1]", episodes="0,2")
    assert shown(chosen) == [[20, 21, 22, 23], [27, 28, 29, 30, 31]]
    assert chosen.inputs == {"state": 1}


@pytest.mark.parametrize("codec", ["libx264", "libsvtav1"])
def test_an_episode_deep_in_a_shared_video_is_sought(lerobot, imported, shown, codec):
    episodes = [[0, 1], list(range(63)), [5, 6, 7], list(range(60)), [9, 10, 11]]
    dataset = imported(lerobot(episodes=episodes, codec=codec), episodes="2,4")
    assert shown(dataset, tolerance=40) == [[5, 6, 7], [9, 10, 11]]


@pytest.mark.parametrize("fault", ["no video", "no rows", "short video", "cut video", "cut rows"])
def test_a_bad_episode_is_named_or_skipped(
    lerobot, clip, write_video, imported, refusal, shown, fault
):
    root = lerobot("v2.1")
    path = min(root.rglob("episode_000001." + ("parquet" if "rows" in fault else "mp4")))
    if fault == "short video":
        write_video(path, clip([4, 5]))
    elif fault.startswith("cut"):
        path.write_bytes(path.read_bytes()[:-200])
    else:
        path.unlink()
    message = refusal(root)
    assert "(episode 1)" in message
    assert "--skip-bad" in message
    assert shown(imported(root, skip_bad=True)) == EPISODES[::2]


def test_a_short_shared_video_loses_only_its_last_episode(
    lerobot, clip, write_video, imported, shown
):
    root = lerobot()
    write_video(min(root.rglob("file-001.mp4")), clip(range(4, 10)))
    dataset = imported(root, skip_bad=True)
    assert shown(dataset) == EPISODES[:2]
    assert "short of the frame for row 3" in dataset.origin["skipped"][0]["reason"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data_path": "../other/{file_index}.parquet"}, "lies outside"),
        ({"video_path": "/{video_key}.mp4"}, "lies outside"),
        ({"video_path": "C:\\{video_key}.mp4"}, "lies outside"),
        ({"data_path": "{file_index.real}"}, "no plain template"),
        ({"data_path": "{episode}"}, "damaged"),
        ({"codebase_version": "v1.6"}, "reads v2 and v3"),
        ({"features": {"action": {"dtype": "float32"}}}, "no pictures"),
    ],
)
def test_metadata_is_not_trusted(lerobot, refusal, change, cause):
    path = lerobot() / "meta" / "info.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    assert cause in refusal(path.parents[1])


def test_embedded_images_are_not_all_held_at_once(lerobot, imported):
    peaks = []
    for count in (40, 40, 400):
        root = lerobot(dtype="image", episodes=[[0, 1], range(count)], name=f"robot{len(peaks)}")
        tracemalloc.start()
        imported(root)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (peaks[2] - peaks[1]) / 360 < 1000  # bytes a step, whose frames have 36,864


def with_info(root, **changes):
    path = root / "meta" / "info.json"
    info = json.loads(path.read_text())
    for key, names in changes.pop("names", {}).items():
        info["features"][key]["names"] = names
    path.write_text(json.dumps(info | changes))
    return root


def test_joints_are_joined_by_name(lerobot, imported, refusal):
    named = [{"motors": ["hip", "knee"]}, [["knee", "hip"]], ["tip_x", "tip_y"]]
    roots = [
        with_info(lerobot(name=f"robot{n}", episodes=[[3, 4]] * 2), names={"action": names})
        for n, names in enumerate(named)
    ]
    dataset = imported(roots[:2])
    assert dataset.action_components == ["hip", "knee"]
    assert [each.actions.tolist() for each in dataset.episodes[::2]] == [[[3, -0.5]], [[-0.5, 3]]]
    assert imported(roots[1], action="hip").episodes[0].actions.tolist() == [-0.5]
    assert "(tip_x, tip_y)" in refusal(roots)


def test_episodes_that_the_list_lacks_are_not_lost_in_silence(lerobot, imported, refusal, shown):
    root = with_info(lerobot("v2.1"), total_episodes=5)
    listed = root / "meta" / "episodes.jsonl"
    listed.write_text(listed.read_text().partition("\n")[0])
    assert shown(imported(root)) == EPISODES
    root = with_info(lerobot(name="shared"), total_episodes=3)
    listed = min(root.rglob("0.parquet"))
    pq.write_table(pq.read_table(listed)[:2], listed)
    assert "(episode 2) is not in meta/episodes" in refusal(root)


def test_files_are_found_where_the_list_is_wrong_about_them(lerobot, imported, shown):
    root = lerobot()
    (root / "videos").rename(root / "video")
    rows = min(root.rglob("file-001.parquet"))
    rows.rename(rows.with_name("file-002.parquet"))
    assert shown(imported(root)) == EPISODES


def test_rows_that_were_written_twice_are_refused(lerobot, refusal):
    path = min(lerobot("v2.1").rglob("episode_000001.parquet"))
    pq.write_table(pa.concat_tables([pq.read_table(path)] * 2), path)
    assert "should have 3 rows" in refusal(path.parents[2])


def test_a_discount_is_no_reason_to_move_actions(lerobot, imported, capsys):
    root = lerobot("v2.1")
    for path in root.rglob("*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.append_column("discount", pa.array(np.ones(len(table)))), path)
    assert imported(root).episodes[1].actions.tolist() == [[4, -0.5], [5, -0.5]]
    assert "-actions" not in capsys.readouterr().err

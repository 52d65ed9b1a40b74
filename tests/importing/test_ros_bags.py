import io

import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

EPOCH, ALL = 1_700_000_000, [list(range(12))]


class Bag:
    """Collects messages, and writes them in the order of their arrival."""

    def __init__(self, folder, form):
        self.old, self.form, self.messages = form == "bag", form, []
        self.path = folder / ("run.bag" if self.old else "run")
        self.store = get_typestore(Stores.ROS1_NOETIC if self.old else Stores.LATEST)

    def new(self, kind, **fields):
        return self.store.types[kind.replace("/", "/msg/")](**fields)

    def add(self, topic, kind, time, delay=0.0, stamped=True, start=EPOCH, **fields):
        if stamped:
            seconds, rest = divmod(round(time * 1e9), 10**9)
            stamp = self.new("builtin_interfaces/Time", sec=start + seconds, nanosec=rest)
            first = {"seq": 0} if self.old else {}
            fields["header"] = self.new("std_msgs/Header", **first, stamp=stamp, frame_id="")
        arrival = EPOCH * 10**9 + round((time + delay) * 1e9)
        self.messages.append((arrival, topic, self.new(kind, **fields)))

    def film(self, topic, frames, encoding="rgb8", first=0.0, **options):
        for number, frame in enumerate(frames):
            if encoding == "jpeg":
                Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=95)
                kind, data = "CompressedImage", np.frombuffer(file.getvalue(), np.uint8)
                fields = {"format": "rgb8; jpeg compressed bgr8"}
            else:
                rows = np.pad(frame.reshape(len(frame), -1).view(np.uint8), [(0, 0), (0, 4)])
                kind, data = "Image", rows.ravel()
                fields = {"height": frame.shape[0], "width": frame.shape[1], "step": rows.shape[1]}
                fields |= {"encoding": encoding, "is_bigendian": 0}
            time = first + number / 10
            self.add(topic, f"sensor_msgs/{kind}", time, data=data, **fields, **options)

    def joints(self, topic, time, **positions):
        empty, values = np.zeros(0), np.array(list(positions.values()), float)
        fields = {"name": list(positions), "position": values, "velocity": empty, "effort": empty}
        self.add(topic, "sensor_msgs/JointState", time, **fields)

    def twist(self, topic, time, speed):
        linear, angular = (self.new("geometry_msgs/Vector3", x=x, y=0, z=-x) for x in (speed, 1))
        self.add(topic, "geometry_msgs/Twist", time, stamped=False, linear=linear, angular=angular)

    def stick(self, time, axis):
        fields = {"axes": np.array([axis], np.float32), "buttons": np.array([1], np.int32)}
        self.add("/joy", "sensor_msgs/Joy", time, **fields)

    def write(self):
        if self.old:
            writer, serialise = rosbag1.Writer(self.path), self.store.serialize_ros1
        else:
            plugin = rosbag2.StoragePlugin[self.form.upper()]
            writer = rosbag2.Writer(self.path, version=9, storage_plugin=plugin)
            serialise = self.store.serialize_cdr
        with writer:
            kinds = {topic: message.__msgtype__ for _, topic, message in self.messages}
            lines = {t: writer.add_connection(t, k, typestore=self.store) for t, k in kinds.items()}
            for arrival, topic, message in sorted(self.messages, key=lambda each: each[0]):
                writer.write(lines[topic], arrival, serialise(message, kinds[topic]))
        return self.path


@pytest.fixture
def bag(tmp_path):
    return Bag(tmp_path, "mcap")


@pytest.mark.parametrize("form", ["bag", "sqlite3", "mcap"])
def test_topics_meet_by_their_stamps(tmp_path, clip, imported, shown, form):
    bag = Bag(tmp_path, form)
    bag.film("/top/image_raw", clip()[..., ::-1], "bgr8", delay=0.25)
    bag.film("/wrist/image_raw/compressed", clip(range(20, 32)), "jpeg", first=0.01)
    bag.film("/top/depth/image_raw", np.ones((12, 8, 8), np.uint16), "16UC1")
    for step in range(60):
        bag.joints(
            "/joint_states", step / 50, **dict([("hip", step), ("knee", 1)][:: (-1) ** step])
        )
        bag.twist("/cmd_vel", step / 50, step)
    bag.joints("/joint_states", 0, finger=7)
    bag.joints("/joint_states", 0.9, finger=8)
    bag.joints("/joint_states", 1.1, finger=8)
    bag.write()
    dataset = imported(tmp_path)
    [episode] = dataset.episodes
    assert (shown(dataset), list(dataset.cameras), dataset.rate) == (ALL, ["top", "wrist"], 10)
    assert episode.actions[:, 0].tolist() == episode.inputs["joint_states"][:-1, 0].tolist()
    assert episode.inputs["joint_states"][[1, 10]].tolist() == [[5, 1, 7], [50, 1, 8]]
    assert dataset.action_components[::5] == ["linear.x", "angular.z"]
    settings = {"action": "/cmd_vel/linear/x,angular.z", "input": "/joint_states[:1]"}
    chosen = imported(bag.path, camera="/wrist/image_raw/compressed", **settings)
    assert shown(chosen, tolerance=16) == [list(range(20, 32))]
    assert chosen.inputs == {"joint_states": 1}
    assert chosen.episodes[0].actions[0, 1] == -1


def test_a_joystick_holds_until_it_moves(bag, clip, imported, shown):
    bag.film("/image", clip(), start=5)  # a simulator's clock, which the joystick does not have
    for time, axis in ((0.2, 0.5), (0.3, -1), (0.9, 0.25)):
        bag.stick(time, axis)
    dataset = imported(next(bag.write().glob("*.mcap")))
    assert (shown(dataset), dataset.action_components) == (ALL, ["axis_0", "button_0"])
    assert dataset.episodes[0].actions[:, 0].tolist() == [None, None, 0.5, *[-1] * 6, 0.25, 0.25]


def test_frames_without_a_reading_are_left_out_and_end_an_episode(bag, clip, imported, shown):
    bag.film("/image", clip())
    for step in (2, 3, 4, 5, 8, 9, 10):
        bag.joints("/joint_states", step / 10, hip=step)
    assert shown(imported(bag.write())) == [[2, 3, 4, 5], [8, 9, 10]]


def test_the_user_chooses_between_two_commands(bag, clip, imported, capsys):
    bag.film("/image", clip(range(2)))
    for topic, speed in (("/cmd_vel", 1), ("/cmd_vel_raw", 2)):
        bag.twist(topic, 0, speed)
    assert imported(bag.write()).episodes[0].actions is None
    assert "--action" in capsys.readouterr().err
    assert imported(bag.path, action="/cmd_vel").episodes[0].actions.tolist() == [[1, 0, -1] * 2]


@pytest.mark.parametrize("encoding", ["bgra8", "mono16", "yuv422", "yuv422_yuy2", "bayer_rggb8"])
def test_raw_encodings_give_their_colours(bag, imported, encoding):
    pixel, expected = {
        "bgra8": ([0, 0, 255, 255], [255, 0, 0]),
        "mono16": (np.array([1023], np.uint16), [255, 255, 255]),
        "yuv422": ([[90, 81], [240, 81]], [255, 0, 0]),
        "yuv422_yuy2": ([[81, 90], [81, 240]], [255, 0, 0]),
        "bayer_rggb8": ([[[255], [0]], [[0], [0]]], [255, 0, 0]),
    }[encoding]
    tile = np.array(pixel, getattr(pixel, "dtype", np.uint8), ndmin=3)
    bag.film("/image", [np.tile(tile, (32 // len(tile), 32 // tile.shape[1], 1))] * 2, encoding)
    frame = imported(bag.write(), size="32x32").frames[0]
    assert np.abs(frame[16, 16].astype(int) - expected).max() <= 3


def test_a_bag_that_cannot_be_used_says_why(bag, refusal):
    bag.stick(0, 0)
    assert "a ROS bag with no pictures, only: /joy" in refusal(bag.write())
    path = next(bag.path.glob("*.mcap"))
    path.write_bytes(path.read_bytes()[:-50])
    assert "is damaged, or not a ROS bag" in refusal(bag.path)

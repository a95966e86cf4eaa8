import av
import numpy as np
import pytest
from support.recordings import number_of, numbered, numbers, write_video

from egotsr_ros.core import Camera, SourceError
from egotsr_ros.data.sources import open_episodes
from egotsr_ros.data.sources.video import open_video

KINDS = {
    "h264.mp4": ("libx264", {"g": "12"}),
    "open-gop.mp4": ("libx264", {"x264-params": "keyint=12:open-gop=1:b-adapt=0:scenecut=0"}),
    "hevc.MOV": ("libx265", {"x265-params": "keyint=12:log-level=none"}),
    "av1.mp4": ("libsvtav1", {"g": "2"}),
    "h264.mkv": ("libx264", {"g": "12"}),
    "vp9.webm": ("libvpx-vp9", {"g": "12"}),
    "mpeg4.avi": ("mpeg4", {}),
}


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_is_read_and_sampling_skips_none_that_it_needs(tmp_path, name):
    codec, options = KINDS[name]
    path = write_video(tmp_path / name, numbered(120, height=64), 30, codec, options=options)
    (episode,) = open_episodes([path])
    assert episode.cameras == {"video": Camera(120, 64, 64)}
    assert episode.seconds == pytest.approx(4, abs=0.002)
    assert numbers(episode) == list(range(120))
    assert numbers(episode, 3) == list(range(0, 120, 10))
    assert numbers(episode, 30 / 23) == list(range(0, 120, 23))
    assert numbers(open_video(path).cut(2.5, 3.5), 5) == [75, 81, 87, 93, 99]


def test_sampling_passes_over_frames_that_serve_no_other_and_changes_no_pixel(tmp_path):
    options = {"x264-params": "bframes=7:b-adapt=0:keyint=25:open-gop=1"}
    (episode,) = open_episodes(write_video(tmp_path / "clip.mp4", numbered(90), 30, options=options))
    every = {frame.time: frame.image for frame in episode.frames()}
    assert [np.array_equal(one.image, every[one.time]) for one in episode.frames(7)] == [True] * 21


def test_reordered_frames_in_an_avi_which_stores_no_display_times(tmp_path):
    (episode,) = open_episodes([write_video(tmp_path / "a.avi", numbered(120), 30, options={"g": "12"})])
    assert numbers(episode) == list(range(120))
    assert numbers(episode, 3) == pytest.approx(range(0, 120, 10), abs=3)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_phones_clip_is_upright_and_keeps_its_uneven_times(tmp_path, degrees):
    times = [0, 0.033, 0.1, 0.12, 0.5, 0.54, 2.0, 2.1]
    stored = [np.rot90(image, -degrees // 90) for image in numbered(8, width=48, height=64)]
    (episode,) = open_episodes([write_video(tmp_path / "a.mov", stored, 30, times=times, rotation=degrees)])
    frames = list(episode.frames())
    assert episode.cameras["video"] == Camera(8, 48, 64)
    assert [number_of(frame.image) for frame in frames] == list(range(8))
    assert [frame.time for frame in frames] == pytest.approx(times)
    assert numbers(episode, 2) == [0, 4, 6]


def test_frames_that_an_editor_trimmed_stay_hidden(tmp_path):
    source = write_video(tmp_path / "whole.mp4", numbered(30), 10)
    with av.open(str(source)) as old, av.open(str(tmp_path / "trimmed.mp4"), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux(video=0):
            if packet.size:
                second = int(1 / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - second, packet.dts - second, stream
                new.mux(packet)
    (episode,) = open_episodes([tmp_path / "trimmed.mp4"])
    assert (episode.cameras["video"].frames, episode.seconds) == (20, pytest.approx(2))
    assert numbers(episode) == list(range(10, 30))


def test_a_half_copied_video_does_not_pass_for_a_whole_episode(tmp_path):
    images = np.random.default_rng(0).integers(0, 255, (40, 48, 64, 3), np.uint8)
    path = write_video(tmp_path / "a.mp4", images, 10, muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(SourceError, match=r"a\.mp4.*cut short"):
        open_video(path)


def test_a_video_without_a_decodable_frame_names_its_codec(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered(10, height=64), 10, "libsvtav1")
    data = path.read_bytes()
    start, end = data.index(b"mdat") + 4, data.index(b"moov") - 4
    path.write_bytes(data[:start] + bytes(end - start) + data[end:])
    with pytest.raises(SourceError, match=r"a\.mp4.*av1"):
        numbers(open_episodes([path])[0])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not a readable video"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("ffconcat version 1.0\nfile other.mp4\n", "not a readable video"),
    ],
)
def test_a_file_that_is_no_video_is_named(tmp_path, content, cause):
    write_video(tmp_path / "other.mp4", numbered(3), 10)
    (tmp_path / "a.mp4").write_text(content)
    with pytest.raises(SourceError, match=rf"a\.mp4.*{cause}"):
        open_video(tmp_path / "a.mp4")


def test_an_oversized_video_is_refused(tmp_path):
    with pytest.raises(SourceError, match="limit is 8192"):
        open_video(write_video(tmp_path / "a.mp4", numbered(1, width=8200, height=16), 10))


@pytest.mark.parametrize(
    ("transfer", "warned"), [("arib-std-b67", True), ("smpte2084", True), ("bt709", False)]
)
def test_hdr_is_warned_of(tmp_path, caplog, transfer, warned):
    video = write_video(tmp_path / "a.mp4", numbered(2), 10, options={"color_trc": transfer})
    assert numbers(open_episodes(video)[0]) == [0, 1] and ("is HDR" in caplog.text) == warned


def test_a_tag_that_is_not_utf_8_makes_no_difference(tmp_path):
    path = write_video(tmp_path / "clip.mp4", numbered(5), 5)
    path.write_bytes(path.read_bytes().replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert numbers(open_episodes(path)[0]) == list(range(5))

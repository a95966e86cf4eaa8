import numpy as np
import PIL.Image
from support.recordings import write_video
from support.toys import toys

from egotsr_ros.data.duplicates import find_copies
from egotsr_ros.data.shards import ShardConfig, write_shards
from egotsr_ros.data.sources import open_episodes


def test_a_copy_is_found_at_any_size_and_another_order_is_none(tmp_path):
    write_video(tmp_path / "in" / "a.mp4", toys()[:8], 3)
    write_video(tmp_path / "in" / "b.mp4", toys()[7::-1], 3)
    sizes = [(224, 224), (512, 512), (160, 120)]
    for size in sizes:
        resized = [np.asarray(PIL.Image.fromarray(image).resize(size)) for image in toys()[:8]]
        write_video(tmp_path / "in" / f"copy {size[0]}.mp4", resized, 3)
    shards = write_shards(open_episodes(tmp_path / "in"), tmp_path / "shards", ShardConfig(workers=1))
    records = sorted(shards.episodes("all"), key=lambda record: record.name)
    assert find_copies(shards, records) == {f"copy {width}": "a" for width, _ in sizes}

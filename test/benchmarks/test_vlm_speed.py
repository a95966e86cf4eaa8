from benchmarks.vlm_speed import measure


def test_a_frame_is_timed_beside_its_floor_and_its_baseline(tiny_base):
    figures = measure(str(tiny_base), "cpu", "fp32", 1e-6)
    assert figures.pop("engine") == "torch, cpu, fp32"
    assert set(figures) == {"vision", "frame", "stock_transformers"} and min(figures.values()) > 0

from benchmarks.gpu.__main__ import measure
from egotsr_ros.assets import DEMO_JUDGE


def test_every_measurement_runs_on_a_cpu_at_a_tiny_size(tmp_path):
    rows = dict(measure(tmp_path, "cpu", DEMO_JUDGE, None, True, 0.01))
    assert len(rows) == 7
    for name, figures in rows.items():
        if name.startswith("answers"):
            assert figures["gap, fp32"] < figures["spread"] / 100
        else:
            assert min(one for one in figures.values() if isinstance(one, float)) > 0

"""Scores a judge on episodes that go well and badly, beside a clock and nearest frames on DINOv2."""

"""How figures are written, in the benchmark's tables and in the docs."""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

"""Numbers as people type them in options, on the command line and in an address."""

import math
import re

from ovalis.errors import OvalisError


def parse_pair(text: str, option: str, separators: str, example: str) -> tuple[float, float]:
    """Two numbers above zero, such as `140x38`."""
    try:
        first, second = map(float, re.split(f"[{separators}]", text))
        if 0 < first < math.inf and 0 < second < math.inf:
            return first, second
    except ValueError:
        pass
    raise OvalisError(f"{option} takes numbers above 0, as in {example}; not '{text}'")


def parse_size(text: str) -> tuple[float, float]:
    return parse_pair(text, "--size", "xX×", "140x38")


def parse_mm_per_px(text: str) -> tuple[float, float]:
    if re.fullmatch(r"\d+,\d+", text) and text[0] == "0":
        raise OvalisError(
            f"--mm-per-px takes a decimal point: {text.replace(',', '.')}, not {text}"
        )
    return parse_pair(
        text if "," in text else f"{text},{text}", "--mm-per-px", ",", "0.05 or 0.05,0.2"
    )


def parse_range(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = text.split(":")
        return float(low or 0), float(high or math.inf)
    except ValueError:
        raise OvalisError(
            f"--diameter takes MIN:MAX in pixels, as in 20:60; not '{text}'"
        ) from None

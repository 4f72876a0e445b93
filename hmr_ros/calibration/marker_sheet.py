"""The marker as a PDF, with its axes and a ruler. Lengths are millimetres from the middle of the page."""

import numpy as np

from hmr_ros.calibration.marker import CELLS, SIZE_M, black_cells

PAGE_MM = 210, 279  # A4's width and Letter's height, so that it fits on both without scaling.
POINTS_PER_MM = 72 / 25.4
SIDE_MM = 1000 * SIZE_M
RULER_MM = 150


def _line(*points: tuple[float, float]) -> str:
    return " ".join(f"{x:g} {y:g} {'l' if index else 'm'}" for index, (x, y) in enumerate(points)) + " S"


def _text(x: float, y: float, words: str, size: float = 3.2) -> str:
    return f"BT /F {size:g} Tf {x:g} {y:g} Td ({words}) Tj ET"


def _square() -> list[str]:
    """One path, since separate cells would print with hairlines between them."""
    cell = SIDE_MM / CELLS
    corners = (np.argwhere(black_cells()[::-1]) - CELLS / 2) * cell
    return [*(f"{x:.4f} {y:.4f} {cell:.4f} {cell:.4f} re" for y, x in corners), "f"]


def _axes() -> list[str]:
    """They keep clear of the square, whose margin must stay white."""
    return [
        _line((-104, 0), (-95, 0)),
        _line((95, 0), (104, 0)),
        _line((97, 1.5), (100, 0), (97, -1.5)),
        _text(96, 3, "x", 5),
        _line((0, -139), (0, -126)),
        _line((0, -101), (0, -95)),
        _line((0, 95), (0, 139)),
        _line((-1.5, 127), (0, 130), (1.5, 127)),
        _text(3, 126, "y", 5),
        _text(-90, 122, "hmr-ros calibrate", 5),
        _text(-90, 115, "The origin is the middle of the black square,"),
        _text(-90, 110, "where the axes cross. z points out of the page."),
        _text(15, 115, "Print at 100%, on matt paper."),
        _text(15, 110, "Glue it to something flat, and keep the margin."),
    ]


def _ruler() -> list[str]:
    left, level = -RULER_MM / 2, -110
    ticks = [
        _line((left + mm, level), (left + mm, level + (4 if mm % 10 == 0 else 3 if mm % 5 == 0 else 2)))
        for mm in range(RULER_MM + 1)
    ]
    numbers = [_text(left + mm - 0.9 * len(str(mm)), level - 4, str(mm)) for mm in range(0, RULER_MM + 1, 10)]
    advice = (
        f"Millimetres. The square is {SIDE_MM:g} mm wide and high. If not, give its side in metres as --marker-size."
    )
    return [*ticks, *numbers, _text(left, level - 11, advice)]


def marker_pdf() -> bytes:
    width, height = (POINTS_PER_MM * mm for mm in PAGE_MM)
    units = f"{POINTS_PER_MM:.6f} 0 0 {POINTS_PER_MM:.6f} {width / 2:.3f} {height / 2:.3f} cm 0.15 w"
    drawing = "\n".join([units, *_square(), *_axes(), *_ruler()])
    objects = [
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {width:.3f} {height:.3f}] /Contents 4 0 R "
        "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
    ]
    text, table = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + trailer).encode("ascii")

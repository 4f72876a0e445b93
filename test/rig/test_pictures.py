import struct

import cv2
import numpy as np
import pytest

from hmr_ros import HmrError
from hmr_ros.rig.pictures import TooLarge, decode_picture

SUFFIXES = [".png", ".jpg", ".bmp", ".tif", ".webp", ".ppm"]
PICTURE = np.dstack([*np.mgrid[:48, :64], np.full((48, 64), 90)]).astype(np.uint8)


def encoded(picture, suffix):
    return cv2.imencode(suffix, picture)[1].tobytes()


def with_thumbnail(jpeg):
    segment = b"JFXX\0\x10" + encoded(PICTURE[:8, :8], ".jpg")
    return jpeg[:2] + b"\xff\xe0" + struct.pack(">H", len(segment) + 2) + segment + jpeg[2:]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_whole_picture_is_decoded_and_a_part_of_one_is_refused(suffix):
    content = encoded(PICTURE, suffix)
    assert np.abs(decode_picture(content) - PICTURE.astype(int)).mean() < 2
    for length in (0, 3, 18, len(content) // 2):
        with pytest.raises(HmrError, match="truncated"):
            decode_picture(content[:length])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("shape", [(8193, 8), (8, 8193)])
def test_a_picture_past_the_limit_is_refused_before_it_is_decoded(suffix, shape, monkeypatch):
    content = encoded(np.zeros((*shape, 3), np.uint8), suffix)
    monkeypatch.delattr(cv2, "imdecode")
    with pytest.raises(TooLarge):
        decode_picture(content)


def test_a_header_alone_is_enough_for_the_refusal():
    png = encoded(PICTURE, ".png")
    jpeg = encoded(PICTURE, ".jpg")
    size = jpeg.index(b"\xff\xc0") + 5
    for content in (
        png[:16] + struct.pack(">II", 30000, 30000) + png[24:],
        jpeg[:size] + struct.pack(">HH", 9000, 9000) + jpeg[size + 4 :] + bytes(1 << 19),
    ):
        with pytest.raises(TooLarge):
            decode_picture(content)


def test_a_thumbnail_hides_neither_the_size_of_a_jpeg_nor_that_it_is_cut_short():
    content = with_thumbnail(encoded(PICTURE, ".jpg"))
    assert decode_picture(content + b"what a phone appends").shape == PICTURE.shape
    with pytest.raises(HmrError, match="truncated"):
        decode_picture(content[:-40])
    with pytest.raises(TooLarge):
        decode_picture(with_thumbnail(encoded(np.zeros((8, 8193), np.uint8), ".jpg")))

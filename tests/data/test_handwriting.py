import numpy as np
import pytest
import torch
from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageOps
from torch.testing import assert_close

import agl_core as agl
from agl_core.data.handwriting import read_digit
from agl_core.data.importing import import_images
from agl_core.data.strokes import render_strokes
from agl_core.networks.preprocessing import read_network_input
from tests.support.images import make_digit_image


def render_on_paper(digit):
    """Return `digit` enlarged and off centre, in dark blue on off-white."""
    canvas = Image.new("L", (900, 600))
    canvas.paste(digit.resize((280, 280), Image.Resampling.BICUBIC), (560, 40))
    return ImageOps.colorize(canvas, black=(235, 230, 215), white=(20, 30, 110))


def make_transparent(digit, colour):
    image = Image.new("RGBA", digit.size, colour)
    image.putalpha(digit)
    return image


def rotate_with_exif(digit):
    image = render_on_paper(digit).rotate(90, expand=True)
    image.getexif()[0x0112] = 6
    return image


def add_speck_and_border(digit):
    image = ImageOps.expand(render_on_paper(digit), border=3, fill="black")
    image.paste("black", (100, 500, 104, 504))
    return image


def add_uneven_lighting(digit):
    illumination = np.linspace(0.55, 1, 900)[:, None] * np.linspace(1, 0.85, 600)[:, None, None]
    return Image.fromarray((np.asarray(render_on_paper(digit)) * illumination).astype(np.uint8))


def add_sensor_noise(image):
    noise = np.random.RandomState(0).normal(0, 4, (image.height, image.width, 1))
    return Image.fromarray((np.asarray(image) + noise).clip(0, 255).astype(np.uint8))


def add_ruled_lines(digit):
    lines = Image.new("RGB", (900, 600), "white")
    for top in range(-40, 640, 55):
        ImageDraw.Draw(lines).line((0, top, 900, top + 30), (140, 160, 210), 3)
    return add_sensor_noise(ImageChops.multiply(render_on_paper(digit), lines))


def add_shadow(digit):
    """Add a shadow whose edge crosses the digit."""
    illumination = Image.new("RGB", (900, 600), "white")
    ImageDraw.Draw(illumination).polygon([(620, 0), (900, 0), (900, 600), (850, 600)], (130, 130, 140))
    return add_sensor_noise(
        ImageChops.multiply(render_on_paper(digit), illumination.filter(ImageFilter.GaussianBlur(6)))
    )


LOSSLESS_VARIANTS = {
    "clean.png": lambda digit: digit,
    "colour.bmp": lambda digit: digit.convert("RGB"),
    "opaque.png": lambda digit: digit.convert("RGBA"),
    "inverted.png": ImageOps.invert,
    "palette.gif": lambda digit: digit.convert("P"),
    "16-bit.png": lambda digit: Image.fromarray(np.asarray(digit).astype(np.uint16) * 257),
    "float.tiff": lambda digit: Image.fromarray(np.asarray(digit).astype(np.float32) / 255),
    "black ink on transparent.png": lambda digit: make_transparent(digit, "black"),
    "white ink on transparent.png": lambda digit: make_transparent(digit, "white"),
}
DISTORTED_VARIANTS = {
    "paper.jpg": render_on_paper,
    "faint.png": lambda digit: digit.point(lambda level: 200 - level // 6),
    "speck and border.jpg": add_speck_and_border,
    "uneven light.jpg": add_uneven_lighting,
    "ruled.jpg": add_ruled_lines,
    "shadow.jpg": add_shadow,
    "chalk.jpg": lambda digit: ImageOps.invert(add_sensor_noise(add_uneven_lighting(digit))),
    "close up.jpg": lambda digit: add_sensor_noise(render_on_paper(digit).crop((590, 70, 810, 300))),
    "paper.webp": render_on_paper,
    "cmyk.jpg": lambda digit: render_on_paper(digit).convert("CMYK"),
    "rotated by exif.jpg": rotate_with_exif,
    "bold and tightly cropped.png": lambda digit: digit.crop(digit.getbbox()).resize((90, 110)),
}


@pytest.mark.parametrize("name", LOSSLESS_VARIANTS)
def test_28_pixel_digit_is_not_resampled(tmp_path, name):
    LOSSLESS_VARIANTS[name](make_digit_image(1234)).save(tmp_path / name)
    assert_close(read_digit(tmp_path / name), agl.digits().images[1234], atol=1.01 / 255, rtol=0)


@pytest.mark.parametrize("name", DISTORTED_VARIANTS)
def test_distorted_digits_are_normalised_and_classified(tmp_path, mnist_conv, name):
    images = []
    for index in range(0, 5000, 250):
        image = DISTORTED_VARIANTS[name](make_digit_image(index))
        image.save(tmp_path / name, exif=image.getexif())
        images.append(read_digit(tmp_path / name))
    is_correct = mnist_conv.predict(torch.stack(images)).argmax(1) == agl.digits().labels[::250]
    assert is_correct.sum() >= 19


def test_48_megapixel_photo_matches_small_image(tmp_path, mnist_conv):
    small = render_on_paper(make_digit_image(1600))
    small.save(tmp_path / "small.png")
    small.resize((8490, 5660), Image.Resampling.NEAREST).save(tmp_path / "large.jpg")
    large, small = (read_digit(tmp_path / name) for name in ("large.jpg", "small.png"))
    # The pixels may differ, since the digit's scaled width may round either way.
    assert_close(*mnist_conv.predict(torch.stack([large, small])), atol=0.01, rtol=0)
    assert float(large.sum() / small.sum()) == pytest.approx(1, abs=0.1)


def test_handwriting_import_matches_trace_preprocessing(tmp_path):
    for index in (0, 1, 2, 3, 500, 501, 502, 503):
        (directory := tmp_path / "ink" / str(index // 500)).mkdir(parents=True, exist_ok=True)
        render_on_paper(make_digit_image(index)).save(directory / f"{index}.jpg")
    data = import_images(tmp_path / "ink", handwriting=True).data
    network = agl.train(data.name, network="sigmoid", epochs=1).network()
    traced = read_network_input(network, tmp_path / "ink" / "1" / "500.jpg", "")
    stored = torch.cat([data.train.images, data.validation.images, data.test.images]) / 255
    assert (stored - traced).abs().amax((1, 2, 3)).min() < 1 / 255


@pytest.mark.parametrize("strokes", ["gQgYgggo", "CCCG", "A_AA.AA"])
def test_vertical_stroke_is_classified_as_one_at_any_size_and_position(mnist_conv, strokes):
    assert mnist_conv.predict(read_digit(render_strokes(strokes))[None]).argmax() == 1


def write_truncated_image(path):
    render_on_paper(make_digit_image(0)).save(path)
    path.write_bytes(path.read_bytes()[:2000])


@pytest.mark.parametrize(
    ("create_file", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "cannot be read"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.write_text("seven"), "is not an image"),
        (write_truncated_image, "truncated"),
        (lambda path: Image.new("L", (50, 50), 200).save(path), "is blank"),
        (lambda path: Image.new("RGBA", (50, 50)).save(path), "is blank"),
        (lambda path: Image.new("1", (10_000, 9_000)).save(path), "more than 80 megapixels"),
    ],
)
def test_invalid_file_error_includes_name_and_cause(tmp_path, create_file, cause):
    create_file(tmp_path / "digit.png")
    with pytest.raises(agl.AglError, match=f"digit.png.*{cause}"):
        read_digit(tmp_path / "digit.png", "digit.png")

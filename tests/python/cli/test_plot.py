import numpy as np
import pytest
from matplotlib.image import imread

from tapegrad.cli._plot import draw_losses


@pytest.mark.parametrize("title", ["$\\oops{ <b>$", "重み \udcff\0", "a-long-name-" * 20], ids=ascii)
def test_one_step_shows_under_any_title(tmp_path, title):
    draw_losses([{"step": 1, "train_loss": 4.0}], title, tmp_path / "loss.png")
    picture = imread(tmp_path / "loss.png")
    middle = picture[150:400, 300:600]
    assert (middle[..., 2] - middle[..., 0] > 0.4).any()  # blue
    assert np.all(picture[:, [0, -1]] == 1)  # nothing runs off the sides

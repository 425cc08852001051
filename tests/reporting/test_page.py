import pytest
from matplotlib.figure import Figure as Canvas

from rfann_cli.reporting.page import save_figures
from rfann_cli.reporting.plotting import Figure
from rfann_cli.utils.errors import RfannError


@pytest.mark.parametrize("file_format", ["png", "svg", "pdf"])
def test_save_figures_replaces_only_files_that_it_wrote(tmp_path, file_format):
    figures = [Figure(name, "", "", Canvas((1, 1))) for name in ("first", "second")]
    user_path = tmp_path / f"second.{file_format}"
    Canvas((1, 1)).savefig(user_path)
    user_content = user_path.read_bytes()
    with pytest.raises(RfannError, match=user_path.name):
        save_figures(figures, tmp_path, file_format)
    assert user_path.read_bytes() == user_content

    user_path.unlink()
    save_figures(figures, tmp_path, file_format)
    save_figures(figures, tmp_path, file_format)
    assert {path.stem for path in tmp_path.glob(f"*.{file_format}")} == {"first", "second"}

import pytest

from mmdet_aco.io.errors import InputError
from mmdet_aco.io.files import atomic, job_folder


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "a") as scratch:
        scratch.write_text("new")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_job_folder_belongs_to_one_run_on_one_input(tmp_path):
    with job_folder(tmp_path, "fit", "x"):
        (tmp_path / "work").touch()
        with pytest.raises(InputError, match="another run"), job_folder(tmp_path, "fit", "x"):
            pass
    with job_folder(tmp_path, "fit", "x") as again:
        assert (again / "work").exists()
    with pytest.raises(InputError, match="other inputs"), job_folder(tmp_path, "fit", "y"):
        pass


def test_a_users_own_folder_is_not_taken(tmp_path):
    (tmp_path / "holiday.jpg").touch()
    with pytest.raises(InputError, match="already exists"), job_folder(tmp_path, "fit", "x"):
        pass

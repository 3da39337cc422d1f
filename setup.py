"""Everything is declared in pyproject.toml. This file puts what mim looks for into the package's ``.mim`` folder."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithMimFiles(build_py):
    """Copies the originals: a checkout without symlinks, as on Windows, has text files in place of the links."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        target = Path(self.build_lib, "mmdet_aco", ".mim")
        for file in (*Path("configs").rglob("*.py"), *Path("tools").glob("*.py"), Path("model-index.yml")):
            (target / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / file)


setup(cmdclass={"build_py": BuildWithMimFiles})

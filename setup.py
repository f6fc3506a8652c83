"""Build the package from the facts in settings.ini."""

import sys
from configparser import ConfigParser
from pathlib import Path

from setuptools import find_namespace_packages, setup

config = ConfigParser()
config.read("settings.ini", encoding="utf-8")
settings = config["DEFAULT"]
extras = {name: text.split() for name, text in config["extras"].items() if name not in settings}

# A script cannot belong to an extra, and ours would replace nbdev 2's. So `nbdev_test` is a distribution of its own,
# which only a clone's `dev` extra installs.
launcher = Path("tests/launcher").resolve()
if launcher.is_dir() and "sdist" not in sys.argv:
    extras["dev"].append(f"dam-nbdev-test @ {launcher.as_uri()}")

setup(
    version=settings["version"],
    description=settings["description"],
    long_description=Path("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    keywords=settings["keywords"].split(),
    license=settings["license"],
    python_requires=f">={settings['min_python']}",
    package_dir={"": "."},  # an editable install is then a path, which no leftover folder in site-packages can hide
    packages=find_namespace_packages(include=["dam_nbdev*"]),
    package_data={"dam_nbdev": ["py.typed", "models/*"]},
    install_requires=settings["requirements"].split(),
    extras_require=extras,
    entry_points={"console_scripts": settings["console_scripts"].split()},
)
